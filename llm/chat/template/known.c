#include "llm/chat/template/known.h"

#include "llm/chat/format.h"

#define SKIPS_SYSTEM "^[system]={messages[1:]}"

#define CHATML(role, text) ":<|im_start|>" role "\n" text "<|im_end|>\n"
#define CHATML_ANSWER "$:<|im_start|>assistant\n"
#define CHATML_DEFAULT CHATML("system", LLM_ANY_SYSTEM)
#define CHATML_IN_LOOP(text)                                                                       \
    "?^[!system]" CHATML_DEFAULT, "?sua[(loop.first&!system)]" CHATML_DEFAULT,                     \
        "?ua[loop.first]" CHATML_DEFAULT, "sua" CHATML("@", text), CHATML_ANSWER
#define CHATML_SYSTEM_FIRST                                                                        \
    "?^[!system]" CHATML_DEFAULT, "^[system]" CHATML("system", "{_}"), "?^[!system]" CHATML_DEFAULT

#define QWEN3_TURNS(has_reasoning)                                                                 \
    "^[system]" CHATML("system", "{_}"), "s[!loop.first]" CHATML("@", "{_}"),                      \
        "u" CHATML("@", "{_}"),                                                                    \
        "a[loop.index0>_.last_query_index][(loop.last|(!loop.last&" has_reasoning "))]"            \
        ":<|im_start|>@\n<think>\n{_.strip('\n')}\n</think>\n\n{_.lstrip('\n')}",                  \
        "a[loop.index0>_.last_query_index][!(loop.last|(!loop.last&" has_reasoning "))]"           \
        ":<|im_start|>@\n{_}",                                                                     \
        "a[!loop.index0>_.last_query_index]:<|im_start|>@\n{_}", "a:<|im_end|>\n"
#define QWEN3_SPLITS                                                                               \
    "a['</think>'in _]={_.split('</think>')[0].rstrip('\n').split('<think>')[-1].lstrip('\n')}",   \
        "a['</think>'in _]={_.split('</think>')[-1].lstrip('\n')}"
#define QWEN3_QUESTION                                                                             \
    "u[for messages[::-1]][(_.multi_step_tool&"                                                    \
    "(!_.startswith('<tool_response>')|!_.endswith('</tool_response>')))]={_}"
#define QWEN3 QWEN3_TURNS("_"), QWEN3_SPLITS, QWEN3_QUESTION
/* As many GGUF files have it, rewritten for engines with fewer of Python's methods. */
#define QWEN3_PORTABLE                                                                             \
    QWEN3_TURNS("!_|trim==''"), "sua=<tool_response>", "sua=</tool_response>", "sua={_[:_]}",      \
        "sua={_[_:]}", "u[(_.multi_step_tool&(!_==_|!_==_))]={_}",                                 \
        "a['</think>'in _]={(_.split('</think>')|last).lstrip('\n')}",                             \
        "a['</think>'in _]={(_.split('</think>')|first).rstrip('\n')}",                            \
        "a['</think>'in _]={(_.split('<think>')|last).lstrip('\n')}"
#define QWEN3_SWITCH                                                                               \
    CHATML_ANSWER,                                                                                 \
        "$[(enable_thinking is defined&enable_thinking is false)]:<think>\n\n</think>\n\n"

#define SMOLLM3_USUAL "^[!'/system_override'in _]"
#define SMOLLM3                                                                                    \
    "^[enable_thinking]=/think", "^[!enable_thinking]=/no_think",                                  \
        "^[system]['/no_think'in _]=/no_think",                                                    \
        "^[system][!'/no_think'in _]['/think'in _]=/think",                                        \
        "^[system]={_.replace('/no_think','').replace('/think','').rstrip()}",                     \
        "^:<|im_start|>system\n",                                                                  \
        "^['/system_override'in _]:{_.replace('/system_override','').rstrip()}<|im_end|>\n",       \
        SMOLLM3_USUAL "={strftime_now('%d %B %Y')}",                                               \
        SMOLLM3_USUAL ":" LLM_SMOLLM3_DATES                                                        \
                      "{_}\nReasoning Mode: {_}\n\n## Custom Instructions\n\n",                    \
        SMOLLM3_USUAL "[_]:{_}\n\n",                                                               \
        SMOLLM3_USUAL "[!_][_=='/think']:" LLM_SMOLLM3_THINKING "\n\n",                            \
        SMOLLM3_USUAL "[!_][!_=='/think']:" LLM_SMOLLM3_PLAIN "\n\n", "u" CHATML("@", "{_}"),      \
        "$[_=='/think']:<|im_start|>assistant\n",                                                  \
        "$[!_=='/think']:<|im_start|>assistant\n<think>\n\n</think>\n"

#define DEEPSEEK_R1                                                                                \
    "^:{_.system_prompt}", "u:<｜User｜>{_}", "a['</think>'in _]={_.split('</think>')[-1]}",       \
        "a:<｜Assistant｜>{_}<｜end▁of▁sentence｜>"

#define LLAMA(role, text) "<|start_header_id|>" role "<|end_header_id|>\n\n" text "<|eot_id|>"
#define LLAMA_ANSWER "$:<|start_header_id|>assistant<|end_header_id|>\n\n"
#define LLAMA_3(text)                                                                              \
    "?^[!system]:" LLAMA("system", LLM_ANY_SYSTEM),                                                \
        "?sua[(loop.first&!system)]:" LLAMA("system", LLM_ANY_SYSTEM), "sua:" LLAMA("@", text),    \
        LLAMA_ANSWER
#define LLAMA_3_DATED                                                                              \
    "^[system]={_|trim}", SKIPS_SYSTEM,                                                            \
        "^:" LLAMA("system", LLM_LLAMA_DATES "{date_string}\n\n{_}"),                              \
        "sua:" LLAMA("@", "{_|trim}"), LLAMA_ANSWER

/* The system's text joins the first or the last of the user's messages. */
#define MISTRAL(which, open, close)                                                                \
    SKIPS_SYSTEM, "?^={_|selectattr('role','equalto','user')|list}",                               \
        "u[(loop." which "&_ is defined)]:" open "{_}\n\n{_}" close,                               \
        "u[!(loop." which "&_ is defined)]:" open "{_}" close
#define MISTRAL_V7_TEKKEN "u:[INST]{_}[/INST]", "a:{_}{eos_token}"
#define MISTRAL_SMALL                                                                              \
    SKIPS_SYSTEM, "^:[SYSTEM_PROMPT]{_}[/SYSTEM_PROMPT]", "?s:[SYSTEM_PROMPT]{_}[/SYSTEM_PROMPT]", \
        MISTRAL_V7_TEKKEN, "?^={_|selectattr('role','equalto','user')|list}", "?sua={_}{[_]}"

#define GEMMA(text)                                                                                \
    "a=model", "sua:<start_of_turn>{_}\n" text "<end_of_turn>\n", "$:<start_of_turn>model\n"
#define PHI_3 "ua:<|@|>\n{_}<|end|>\n", "$:<|assistant|>\n"
#define ZEPHYR "sua:<|@|>\n{_}{eos_token}\n"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): patterns are joined from parts. */
const llm_known_outline llm_known_outlines[] = {
    {"chatml", {CHATML_IN_LOOP("{_}")}},
    {"chatml", {CHATML_IN_LOOP("{_|trim}")}, .other_trim = true},
    {"chatml",
     {CHATML_SYSTEM_FIRST, "s[!loop.first]" CHATML("@", "{_}"), "ua" CHATML("@", "{_}"),
      CHATML_ANSWER}},
    {"chatml", {CHATML_SYSTEM_FIRST, SKIPS_SYSTEM, "sua" CHATML("@", "{_}"), CHATML_ANSWER}},
    {"chatml",
     {SKIPS_SYSTEM, "^[!system]=" LLM_ANY_SYSTEM, "^" CHATML("system", "{_}"),
      "sua" CHATML("@", "{_}"), CHATML_ANSWER}},
    {"qwen3", {QWEN3, QWEN3_SWITCH}},
    {"qwen3", {QWEN3_PORTABLE, QWEN3_SWITCH}},
    {"qwen3-thinking", {QWEN3, CHATML_ANSWER "<think>\n"}},
    {"qwen3-thinking", {QWEN3_PORTABLE, CHATML_ANSWER "<think>\n"}},
    {"qwen3-instruct-early", {QWEN3, CHATML_ANSWER}},
    {"qwen3-instruct-early", {QWEN3_PORTABLE, CHATML_ANSWER}},
    {"smollm3",
     {SMOLLM3, "a[_=='/think']" CHATML("@", "{_.lstrip('\n')}"),
      "a[!_=='/think']" CHATML("@", "<think>\n\n</think>\n{_.lstrip('\n')}")}},
    {"smollm3",
     {SMOLLM3, "a[_=='/think']:<|im_start|>@\n",
      "a[!_=='/think']:<|im_start|>@\n<think>\n\n</think>\n", "a:{_.lstrip('\n')}<|im_end|>\n"}},
    {"deepseek-r1", {DEEPSEEK_R1, "$:<｜Assistant｜><think>\n"}},
    {"deepseek-r1-early", {DEEPSEEK_R1, "$:<｜Assistant｜>"}},
    {"llama2",
     {SKIPS_SYSTEM, "sua[(loop.first&!_==false)]=<<SYS>>\n{_}\n<</SYS>>\n\n{_}",
      "u:{bos_token}[INST] {_|trim} [/INST]", "?s:<<SYS>>\n{_|trim}\n<</SYS>>\n\n",
      "a: {_|trim} {eos_token}"}},
    {"llama3",
     {"sua=" LLAMA("@", "{_|trim}"), "sua[loop.first]={bos_token}{_}", "sua:{_}", LLAMA_ANSWER},
     .bos = true},
    {"llama3", {LLAMA_3("{_|trim}")}},
    {"llama3", {LLAMA_3("{_}")}, .other_trim = true},
    {"llama3.1", {"^=" LLM_ANY_DATE, LLAMA_3_DATED}},
    {"llama3.2", {"^={strftime_now('%d %b %Y')}", LLAMA_3_DATED}},
    {"mistral-v1", {MISTRAL("first", " [INST] ", " [/INST]"), "a: {_}{eos_token}"}},
    {"mistral-v1-early", {"u:[INST] {_} [/INST]", "a:{_}{eos_token}"}},
    {"mistral-v3", {MISTRAL("last", "[INST] ", "[/INST]"), "a: {_|trim}{eos_token}"}},
    {"mistral-v3-tekken", {MISTRAL("last", "[INST]", "[/INST]"), "a:{_}{eos_token}"}},
    {"mistral-v7",
     {"s:[SYSTEM_PROMPT] {_}[/SYSTEM_PROMPT]", "u:[INST] {_}[/INST]", "a: {_}{eos_token}"}},
    {"mistral-v7-tekken", {"s:[SYSTEM_PROMPT]{_}[/SYSTEM_PROMPT]", MISTRAL_V7_TEKKEN}},
    {"mistral-v7-tekken",
     {"^={strftime_now('%Y-%m-%d')}", "^=" LLM_ANY_SYSTEM, MISTRAL_SMALL},
     .dated = true},
    {"gemma2", {GEMMA("{_|trim}")}},
    {"gemma3", {"^[system]={_}\n\n", SKIPS_SYSTEM, GEMMA("{_ if loop.first else''}{_|trim}")}},
    {"phi3", {"s:<|@|>\n{_}<|end|>\n", PHI_3}},
    {"phi3.5", {"s[_]:<|@|>\n{_}<|end|>\n", PHI_3}},
    {"phi3-early", {"u:<|user|>\n{_}<|end|>\n<|assistant|>\n", "a:{_}<|end|>\n"}},
    {"phi4", {"sua:<|im_start|>@<|im_sep|>{_}<|im_end|>", "$:<|im_start|>assistant<|im_sep|>"}},
    {"phi4-early",
     {"s:<|im_start|>@<|im_sep|>{_}<|im_end|>",
      "u:<|im_start|>@<|im_sep|>{_}<|im_end|><|im_start|>assistant<|im_sep|>", "a:{_}<|im_end|>"}},
    {"phi4-mini", {"sua:<|@|>{_}<|end|>", "$:<|assistant|>"}},
    {"zephyr", {ZEPHYR, "sua[loop.last]:<|assistant|>\n"}},
    {"zephyr", {ZEPHYR, "$:<|assistant|>\n"}},
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

const size_t llm_known_outline_count = TWI_COUNT(llm_known_outlines);
