// epoll_ctl in two steps, for a request that is read now and carried out later.
#pragma once

#include <linux/eventpoll.h>

#include "kernel/task/task.hh"

inline Result<epoll_event> load_epoll_event(int operation, UserIn<epoll_event> address) {
  return operation == EPOLL_CTL_DEL ? epoll_event{} : address.load();
}
Result<long> control_epoll(Task& task, int epoll_fd, int operation, int fd,
                           const epoll_event& event);
