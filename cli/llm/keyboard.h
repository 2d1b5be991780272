/* A chat's input: messages, and Ctrl-C. */
#ifndef CLI_LLM_KEYBOARD_H
#define CLI_LLM_KEYBOARD_H

#include "base/text.h"

/* Reads the next line that is not blank, without its line break; a backslash at its end takes in
 * the one after it. False at the end of the input. On a terminal it prompts, and Ctrl-C only drops
 * the line. Otherwise Ctrl-C ends the program. */
bool keyboard_read(twi_text *message);

/* From now until the next read, Ctrl-C only makes keyboard_was_interrupted true. */
void keyboard_catch_interrupt(void);
bool keyboard_was_interrupted(void *unused);

#endif
