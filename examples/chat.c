/* Chats with a language model: each argument is a turn of the user's.
 *
 *     chat MODEL 'Name a colour.' 'And another?'
 */
#include <stdio.h>
#include <string.h>
#include <tenweft/tenweft.h>

enum { MOST_TURNS = 16, MOST_BYTES = 1 << 14 };

/* Prints the answer as it comes, and keeps it in `text` for the next turn. */
static bool answer(tnw_llm *model, const tnw_llm_message *messages, int count, char *text) {
    tnw_llm_job_options options = TNW_LLM_JOB_OPTIONS_INIT;
    options.max_tokens = 200;
    tnw_llm_job *job = tnw_llm_chat(model, messages, count, &options);
    size_t length = 0;
    for (const tnw_llm_piece *piece; (piece = tnw_llm_next(job));) {
        if (length + piece->length >= MOST_BYTES)
            break;
        memcpy(text + length, piece->text, piece->length + 1);
        length += piece->length;
        fputs(piece->text, stdout);
        fflush(stdout);
    }
    const tnw_llm_report *report = tnw_llm_job_report(job);
    if (report->status == TNW_OK)
        printf("\n[%lld new tokens; the cache had %lld of the prompt's %lld]\n",
               (long long)report->new_tokens, (long long)report->reused_tokens,
               (long long)report->prompt_tokens);
    return tnw_llm_finish(job) == TNW_OK;
}

int main(int argc, char **argv) {
    static char answers[MOST_TURNS][MOST_BYTES];
    if (argc < 3 || argc > 2 + MOST_TURNS) {
        fputs("usage: chat MODEL MESSAGE...\n", stderr);
        return 2;
    }
    tnw_context *ctx = tnw_open(NULL);
    tnw_llm *model = tnw_llm_load(ctx, argv[1], NULL);
    tnw_llm_message messages[2 * MOST_TURNS];
    bool ok = true;
    for (int turn = 0, count = 0; ok && turn < argc - 2; turn++) {
        messages[count++] = (tnw_llm_message){.role = "user", .content = argv[2 + turn]};
        ok = answer(model, messages, count, answers[turn]);
        messages[count++] = (tnw_llm_message){.role = "assistant", .content = answers[turn]};
    }
    if (!ok)
        fprintf(stderr, "chat: %s\n", tnw_last_error(ctx));
    tnw_llm_close(model);
    tnw_close(ctx);
    return !ok;
}
