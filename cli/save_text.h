/* The files that the command writes. */
#ifndef CLI_SAVE_TEXT_H
#define CLI_SAVE_TEXT_H

/* Each reports a failure, and returns an exit code. */

/* Refuses a path that holds tensors in another format than the one to be written: "npy",
 * "safetensors" or "text". A NULL path is no file. */
int check_overwrite(const char *path, const char *written);

/* Replaces the file as the library's saves do, unless check_overwrite refuses. */
int save_text(const char *path, const char *text);

#endif
