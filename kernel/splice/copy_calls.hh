// splice and tee, between files that the caller holds. The count is not zero.
#pragma once

#include "fs/vfs/file.hh"

// Linux keeps these out of its UAPI headers. All but SPLICE_F_NONBLOCK are hints.
inline constexpr unsigned kSpliceNonblocking = 2, kSpliceFlags = 15;

// Without an offset, a file's position is used.
Result<size_t> splice_files(File& from, std::optional<i64> from_offset, File& to,
                            std::optional<i64> to_offset, size_t count, unsigned flags);
Result<size_t> tee_files(File& from, File& to, size_t count, unsigned flags);
