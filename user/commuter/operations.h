/* The calls that a script can make. */
#ifndef USER_COMMUTER_OPERATIONS_H
#define USER_COMMUTER_OPERATIONS_H

#include "call.h"

struct operation {
  const char* name;
  long number;
  long (*function)(struct call*);
  void (*prepare)(struct call*); /* optional, and not traced */
  bool returns_identifier;       /* which is shown as the variable that holds it */
};

const struct operation* operation_named(const char* name);

#endif
