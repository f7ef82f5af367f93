// The names of Unix sockets.
#pragma once

#include "fs/names/walk.hh"
#include "fs/vfs/special_node.hh"

// For bind. EEXIST if the name is taken. The socket keeps the path, and so keeps the mount busy.
Result<PathRef> create_socket_node(PathWalk walk, std::string_view path, Refcounted& endpoint);
// How that would fail, for want of permission or of a free name.
Result<> check_socket_path(PathWalk walk, std::string_view path);

// For connect and sendto. It checks permission to write, and writes nothing. ECONNREFUSED if the
// path names something else.
Result<Borrowed<SpecialNode>> find_socket_node(PathWalk walk, std::string_view path);
