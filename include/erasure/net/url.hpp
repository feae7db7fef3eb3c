#pragma once

#include <string>

namespace erasure::net {

struct Url {
  // Throws InvalidSetting unless it is an http or https URL without credentials, query or fragment.
  static Url parse(const std::string& text);

  // Whether the host is an address.
  [[nodiscard]] bool is_numeric() const;

  // Whether the host is a loopback or private address, or a name that the public DNS does not hold.
  [[nodiscard]] bool is_local() const;

  std::string scheme;
  std::string host;
  std::string origin;
  std::string path;  // encoded
};

}  // namespace erasure::net
