/* The modes and flags of memory policies and of userfaultfd. */
#include "lib/placement.h"

#include <sys/mman.h>

#include "flags/probe.h"
#include "lib/userfault.h"

static char* new_page(void) {
  char* page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) err(EXIT_FAILURE, "mmap");
  return page;
}

FAMILY(mempolicy, "set_mempolicy mbind", "linux/mempolicy.h",
       "MPOL_(?!MAX|MODE|M?F_).*|MPOL_F_(.*_NODES|NUMA_BALANCING)") {
  if (x & MPOL_MODE_FLAGS) x |= MPOL_BIND;
  return set_policy((int)x, x != MPOL_DEFAULT && x != MPOL_LOCAL);
}

FAMILY(get_mempolicy, "get_mempolicy", "linux/mempolicy.h", "MPOL_F_(NODE|ADDR|MEMS_ALLOWED)") {
  MUST(set_policy(MPOL_INTERLEAVE, NODE(0)));
  return get_policy(buffer, NULL, x == MPOL_F_ADDR ? buffer : NULL, x);
}

FAMILY(mbind, "mbind", "linux/mempolicy.h", "MPOL_MF_(?!VALID|INTERNAL).*") {
  return bind_range(new_page(), PAGE, MPOL_BIND, NODE(0), (int)x);
}

FAMILY(userfault_features, "ioctl: UFFDIO_API", "linux/userfaultfd.h", "UFFD_FEATURE_.*") {
  return agree_on_features((int)MUST(CALL(userfaultfd, 0)), x);
}

FAMILY(userfault_modes, "ioctl: UFFDIO_REGISTER", "linux/userfaultfd.h",
       "UFFDIO_REGISTER_MODE_(MISSING|WP)") {
  const int fd = (int)MUST(CALL(userfaultfd, 0));
  MUST(agree_on_features(fd, 0));
  return CALL(ioctl, fd, UFFDIO_REGISTER,
              (&(struct uffdio_register){BYTES(new_page(), PAGE), x, 0}));
}
