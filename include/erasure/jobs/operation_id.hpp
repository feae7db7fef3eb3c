#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace erasure::jobs {

// A UUID's bytes. UUIDPGetDatum takes id.data().
using OperationId = std::array<unsigned char, 16>;

// The server's TimestampTz: microseconds since 2000.
using Instant = std::int64_t;

// A version 7 UUID: new receipts and jobs then land on the same few index pages.
OperationId new_operation_id();

std::string to_string(const OperationId& id);

}  // namespace erasure::jobs
