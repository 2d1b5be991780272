"""Tasks from C, where a folder is a path."""

import numpy as np

import tenweft as tw
from c_program import build, output_of
from tiny_tasks import write_classifier, write_embedder

PROGRAM = r"""
#include <stdio.h>
#include <tenweft/tenweft.h>

static void show(tnw_tensor *t) {
    double first;
    if (tnw_item(tnw_slice(tnw_reshape(t, TNW_SHAPE(-1)), 0, 0, 1, 1), &first) == TNW_OK)
        printf("%.9g\n", first);
    else
        puts(tnw_tensor_error(t));
}

int main(int count, char **paths) {
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_text text = {"a cat", 5};
    tnw_tensor *picture = tnw_full(ctx, TNW_U8, TNW_SHAPE(5, 7), 9);
    for (int i = 1; i < count; i++) {
        tnw_folder *folder = tnw_folder_open(ctx, paths[i], NULL);
        tnw_task *embedder = tnw_embedder_open(folder), *classifier = tnw_classifier_open(folder);
        tnw_folder_close(folder);
        tnw_task_job *jobs[] = {tnw_embed(embedder, &text, 1, NULL),
                                tnw_classify(classifier, picture), tnw_classify(embedder, picture),
                                tnw_classify(classifier, picture)};
        tnw_task_close(embedder);
        tnw_task_close(classifier);
        for (int j = 0; j < 4; j++)
            show(tnw_task_finish(j < 3 ? tnw_task_wait(jobs[j]) : jobs[j]));
    }
    tnw_folder_options halves = {NULL, TNW_F16};
    tnw_folder *brought = tnw_folder_begin(ctx, &halves);
    tnw_task *refused = tnw_transcriber_open(brought);
    if (tnw_transcription_finish(tnw_transcribe(refused, NULL, 0, NULL)) == TNW_ERROR_VALUE)
        puts(tnw_last_error(ctx));
    tnw_task_close(refused);
    tnw_folder_close(brought);
    tnw_scope_end(scope);
    tnw_close(ctx);
}
"""


def test_tasks_from_paths(tmp_path):
    folders = write_embedder(tmp_path / "e"), write_classifier(tmp_path / "c"), tmp_path / "none"
    (tmp_path / "tasks.c").write_text(PROGRAM)
    program = build(tmp_path / "tasks.c", tmp_path)
    lines = output_of(program, *folders, TENWEFT_DEVICE="cpu").splitlines()
    vector = tw.tasks.embedder(folders[0], device="cpu")("a cat")
    classifier = tw.tasks.image_classifier(folders[1], device="cpu")
    assert np.float32(lines[0]) == float(vector[0])
    assert "preprocessor_config.json" in lines[1]
    assert lines[2] == "the task is an embedder, not an image classifier"
    assert "tokenizer.json" in lines[4]
    assert np.float32(lines[5]) == float(classifier.scores(np.full((5, 7), 9, np.uint8))[0])
    assert "abandoned" in lines[7]
    assert "loads no model" in lines.pop()
    assert len(lines) == 12 and all("is no folder" in line for line in lines[8:])
