#include "kernel/net/interface/boot_option.hh"

#include "kernel/log/log.hh"

namespace {

// Zero if the field is empty.
Result<u32> address_in(std::string_view text) {
  if (text.empty()) return 0;
  u32 address = 0;
  for (std::string_view dot : {"", ".", ".", "."}) {
    if (!text.starts_with(dot)) return Error(EINVAL);
    text.remove_prefix(dot.size());
    std::optional<u64> byte = take_decimal(text);
    if (!byte || *byte > UINT8_MAX) return Error(EINVAL);
    address = address << 8 | *byte;
  }
  return text.empty() ? Result<u32>(address) : Error(EINVAL);
}

Result<unsigned> card_in(std::string_view name) {
  if (name.empty()) return 0;
  if (!name.starts_with("eth")) return Error(EINVAL);
  name.remove_prefix(3);
  std::optional<u64> number = take_decimal(name);
  return number && name.empty() ? Result<unsigned>(*number) : Error(EINVAL);
}

bool means_dhcp(std::string_view method) {
  return method == "dhcp" || method == "on" || method == "any";
}
bool means_off(std::string_view method) { return method == "off" || method == "none"; }

Result<NetworkOption> parse_fields(std::string_view text) {
  std::array<std::string_view, 9> fields;
  for (std::string_view& field : fields) {
    field = text.substr(0, text.find(':'));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
  }
  auto [own, server, gateway, netmask, host_name, device, method, first_dns, second_dns] = fields;
  if (!method.empty() && !means_dhcp(method) && !means_off(method)) return Error(EINVAL);

  u32 address = TRY(address_in(own)), mask = TRY(address_in(netmask));
  if (is_loopback(address) || !is_netmask(mask)) return Error(EINVAL);
  return NetworkOption{.card = TRY(card_in(device)),
                       .settings = {address, mask || !address ? mask : default_netmask(address),
                                    TRY(address_in(gateway)), true},
                       .name_servers = {TRY(address_in(first_dns)), TRY(address_in(second_dns))},
                       .uses_dhcp = !address && !means_off(method)};
}

}  // namespace

std::optional<NetworkOption> NetworkOption::parse(std::optional<std::string_view> text) {
  if (!text || means_off(*text)) return {};
  constexpr u32 kMirrorAddress = 0xc000'0201;  // 192.0.2.1, from a network that is for examples
  if (*text == "mirror")
    return {{.settings = {kMirrorAddress, IN_CLASSC_NET, 0, true},
             .uses_dhcp = false,
             .uses_mirror = true}};
  if (Result<NetworkOption> option = parse_fields(means_dhcp(*text) ? "" : *text)) return *option;
  log_warning("ip=%.*s is not dhcp, off or ADDRESS::GATEWAY:NETMASK, so the network stays off",
              static_cast<int>(text->size()), text->data());
  return {};
}
