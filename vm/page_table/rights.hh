// What an entry of a page table is to allow, and to remember.
#pragma once

struct PageRights {
  bool write, execute;
  bool shared;   // writing stays allowed after a fork
  bool counted;  // it is a source's page, which counts as resident while this entry lasts
};
