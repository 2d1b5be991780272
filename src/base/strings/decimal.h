/* Doubles to and from decimal text, whatever the program's locale and rounding mode. */
#ifndef TWI_BASE_STRINGS_DECIMAL_H
#define TWI_BASE_STRINGS_DECIMAL_H

/* The double nearest to the text, which must be a number in JSON's grammar, but that it may have
 * leading zeros, and no digits on one side of its point. It is infinite if the number is too large.
 */
double twi_parse_decimal(const char *text, const char *end);

typedef struct twi_decimal {
    char text[40];
} twi_decimal;

/* A finite value, in at most 15 digits if those read back as the same double, else in 16 or 17. */
twi_decimal twi_format_decimal(double value);

#endif
