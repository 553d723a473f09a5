// What the CPU's selection offers to an operation that selects from rows as it forms them:
// BestEntries chooses among the entries of one row, and KeptRows collects the choices of all rows.
#pragma once

#include "tf_csr_ops/cc/core/select/cpu/best_entries.h"
#include "tf_csr_ops/cc/core/select/cpu/kept_rows.h"
#include "tf_csr_ops/cc/core/select/select.h"
