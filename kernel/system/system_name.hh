// What uname says, in the calling task's namespace.
#pragma once

#include <linux/utsname.h>

#include "kernel/lib/result.hh"

new_utsname system_name();

// Sets the host's or the domain's name. EINVAL if it is too long.
using SystemNameField = char (new_utsname::*)[__NEW_UTS_LEN + 1];
Result<> set_system_name(SystemNameField field, std::string_view name);
