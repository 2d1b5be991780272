/* What stands behind a tnw_llm_job. start.c sets it up, and job.c runs it. */
#ifndef LLM_GENERATE_JOB_H
#define LLM_GENERATE_JOB_H

#include "llm/generate/generator.h"
#include "llm/generate/stops.h"
#include "llm/handle.h"

struct tnw_llm_job {
    tnw_llm *model; /* NULL if the job has no reference to one */
    llm_generator *generator;
    int64_t limit;
    bool ignores_end, has_run;
    tnw_llm_report report;
    twi_error error;
    double next_interrupt_time;

    /* A token's way: it is decoded, split into reasoning and answer, and searched for stops. */
    llm_decoder decoder;
    llm_splitter splitter;
    llm_stops stops;
    llm_tokens stop_tokens; /* for each stop string, the token that it spells, or LLM_NO_TOKEN */
    twi_text decoded, reasoning, answer, text;
    llm_choice choice;
    tnw_llm_piece piece;
};

extern tnw_llm_job llm_job_without_memory;

/* Ends the job if it has an error, and says whether it has. */
bool llm_job_failed(tnw_llm_job *job);

#endif
