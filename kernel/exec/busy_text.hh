// ETXTBSY. No file counts its writers or the processes that run it, so these are searched for when
// it changes from being written to being run, or back.
#pragma once

#include "fs/vfs/regular_file.hh"

// The caller has a reference. It may have safe points.
Result<> use_as_text(RegularFile& file);
