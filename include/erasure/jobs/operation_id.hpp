#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "erasure/jobs/clock.hpp"

namespace erasure::jobs {

// A UUID's bytes. UUIDPGetDatum takes id.data().
using OperationId = std::array<unsigned char, 16>;

// A version 7 UUID: new receipts and jobs then land on the same few index pages.
OperationId new_operation_id();

// From a uuid Datum.
OperationId to_operation_id(std::uintptr_t datum);

std::string to_string(const OperationId& id);

}  // namespace erasure::jobs
