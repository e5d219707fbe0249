#include "base/plain_number.h"

#include <locale.h>
#include <stdlib.h>

long double plain_number(const char *text, char **end)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    long double number = strtold_l(text, end, plain);
    freelocale(plain);
    return number;
}
