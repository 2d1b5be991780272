/* tenweft generate: one text from a language model. */
#include "cli/console.h"
#include "cli/llm/session.h"

#include <string.h>

/* Whatever the model's files ask for, only the command line makes it sample. */
static void fill_sampling(tnw_llm_sampling *s) {
    if (s->temperature < 0)
        s->temperature = s->top_k >= 0 || s->top_p >= 0 || s->min_p >= 0;
    s->repetition_penalty = s->repetition_penalty < 0 ? 1 : s->repetition_penalty;
    s->top_k = s->top_k < 0 ? 0 : s->top_k;
    s->top_p = s->top_p < 0 ? 1 : s->top_p;
    s->min_p = s->min_p < 0 ? 0 : s->min_p;
}

static tnw_llm_job *start(const session *s, const char *prompt, bool chat) {
    if (!chat)
        return tnw_llm_generate(s->model, prompt, strlen(prompt), &s->options);
    const tnw_llm_message messages[] = {{"system", s->system}, {"user", prompt}};
    return tnw_llm_chat(s->model, messages + !s->system, s->system ? 2 : 1, &s->options);
}

/* The first token is timed as the prefill, and the later ones as decoding. */
static void print_report(const session *s, const tnw_llm_report *report,
                         const session_answer *answer) {
    if (report->end == TNW_LLM_END_CONTEXT)
        fprintf(stderr, "the context of %lld tokens is full\n",
                (long long)tnw_llm_describe(s->model)->context_length);
    fprintf(stderr, "prompt: %lld tokens, %.1f tokens/s; generated: %lld tokens",
            (long long)report->prompt_tokens, (double)report->prompt_tokens / answer->first_seconds,
            (long long)report->new_tokens);
    if (report->new_tokens > 1)
        fprintf(stderr, ", %.1f tokens/s",
                (double)(report->new_tokens - 1) / answer->later_seconds);
    fputc('\n', stderr);
}

static int run(session *s, const char *prompt, bool chat) {
    if (!prompt)
        return cli_fail(CLI_USAGE, "--prompt is missing");
    if (!chat && (s->system || s->options.format || !s->options.thinking))
        return cli_fail(CLI_USAGE, "%s needs --chat",
                        s->system           ? "--system"
                        : s->options.format ? "--format"
                                            : "--no-thinking");
    fill_sampling(&s->options.sampling);
    int code = session_open(s);
    if (code != CLI_OK)
        return code;
    tnw_llm_job *job = start(s, prompt, chat);
    session_answer answer = {.is_raw = !console_is_terminal(stdout)};
    session_print(job, &answer);
    twi_text_free(&answer.text);
    if (tnw_llm_job_report(job)->status == TNW_OK && !ferror(stdout))
        print_report(s, tnw_llm_job_report(job), &answer);
    return tnw_llm_finish(job) == TNW_OK ? CLI_OK
                                         : cli_fail(CLI_FAILED, "%s", tnw_last_error(s->ctx));
}

int cli_generate(char **args, int count) {
    session s;
    const char *prompt = NULL;
    bool chat = false;
    bool ok = session_parse(&s, args, count, (cli_option){"--prompt", NULL, &prompt},
                            (cli_option){"--chat", &chat});
    int code = ok ? run(&s, prompt, chat) : CLI_USAGE;
    session_close(&s);
    return code;
}
