// The server headers that nearly every file needs. Include others after this one, inside extern "C".
#pragma once

// port.h turns the printf family into macros, which the standard headers must not see.
#include <cstdio>
#include <string>

extern "C" {
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "fmgr.h"
#include "miscadmin.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}
