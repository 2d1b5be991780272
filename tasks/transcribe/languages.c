/* The languages and the tasks that a prompt may name. */
#include "base/strings/quote.h"
#include "tasks/transcribe/config.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Fine-tuned models often give a name, but their tokens have only codes. */
static const char names[] =
    ",english:en,chinese:zh,german:de,spanish:es,russian:ru,korean:ko,french:fr,japanese:ja"
    ",portuguese:pt,turkish:tr,polish:pl,catalan:ca,dutch:nl,arabic:ar,swedish:sv,italian:it"
    ",indonesian:id,hindi:hi,finnish:fi,vietnamese:vi,hebrew:he,ukrainian:uk,greek:el,malay:ms"
    ",czech:cs,romanian:ro,danish:da,hungarian:hu,tamil:ta,norwegian:no,thai:th,urdu:ur"
    ",croatian:hr,bulgarian:bg,lithuanian:lt,latin:la,maori:mi,malayalam:ml,welsh:cy,slovak:sk"
    ",telugu:te,persian:fa,latvian:lv,bengali:bn,serbian:sr,azerbaijani:az,slovenian:sl"
    ",kannada:kn,estonian:et,macedonian:mk,breton:br,basque:eu,icelandic:is,armenian:hy,nepali:ne"
    ",mongolian:mn,bosnian:bs,kazakh:kk,albanian:sq,swahili:sw,galician:gl,marathi:mr,punjabi:pa"
    ",sinhala:si,khmer:km,shona:sn,yoruba:yo,somali:so,afrikaans:af,occitan:oc,georgian:ka"
    ",belarusian:be,tajik:tg,sindhi:sd,gujarati:gu,amharic:am,yiddish:yi,lao:lo,uzbek:uz"
    ",faroese:fo,haitian creole:ht,pashto:ps,turkmen:tk,nynorsk:nn,maltese:mt,sanskrit:sa"
    ",luxembourgish:lb,myanmar:my,tibetan:bo,tagalog:tl,malagasy:mg,assamese:as,tatar:tt"
    ",hawaiian:haw,lingala:ln,hausa:ha,bashkir:ba,javanese:jw,sundanese:su,cantonese:yue,";

const whisper_language *whisper_find_language(const whisper_config *config, const char *name,
                                              twi_error *error) {
    char key[32];
    const char *bare = name + strspn(name, "<|");
    int length = (int)twi_min((int64_t)strcspn(bare, "|"), sizeof key - 3);
    snprintf(key, sizeof key, ",%.*s:", length, bare);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    const char *row = strstr(names, key), *code = row ? row + length + 2 : key + 1;
    size_t bytes = row ? strcspn(code, ",") : (size_t)length;
    for (size_t i = 0; i < config->languages.count; i++) {
        const whisper_language *language = &config->languages.items[i];
        if (strlen(language->code) == bytes && !memcmp(language->code, code, bytes))
            return language;
    }
    twi_fail(error, TNW_ERROR_VALUE, "the model does not know the language %s",
             twi_quote(name).text);
    return NULL;
}

tnw_status whisper_find_task(const whisper_config *config, const char *name, int32_t *token,
                             twi_error *error) {
    bool translates = !strcmp(name, "translate");
    if (translates ? config->translate < 0 : strcmp(name, "transcribe") != 0)
        return twi_fail(error, TNW_ERROR_VALUE, "the model does not know the task %s",
                        twi_quote(name).text);
    *token = translates ? config->translate : config->transcribe;
    return TNW_OK;
}
