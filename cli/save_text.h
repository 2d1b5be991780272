/* Writes a text file as the library saves tensors: the old file stays until the new one is whole.
 */
#ifndef CLI_SAVE_TEXT_H
#define CLI_SAVE_TEXT_H

/* Reports a failure, and returns the exit code. */
int save_text(const char *path, const char *text);

#endif
