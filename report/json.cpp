#include "report/json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "report/render.h"

namespace memcast {
namespace {

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json object(const Place& place) {
  return {{"step", place.step},
          {"micro_batch", place.micro_batch},
          {"phase", name_of(place.phase)},
          {"module", or_null(place.module)},
          {"call", place.call}};
}

Json object_at(const Place& place, const Json& fields) {
  Json joined = object(place);
  joined.update(fields);
  return joined;
}

Json object(const Input& input) {
  return {
      {"name", input.name}, {"shape", input.shape}, {"dtype", input.dtype}, {"dtype_inferred", input.dtype_inferred}};
}

Json object(const Assumption& assumption) {
  return {{"confidence", name_of(assumption.confidence)},
          {"text", assumption.text},
          {"module", or_null(assumption.module)},
          {"source", assumption.source}};
}

Json object(const OutOfMemory& failure) {
  return object_at(failure.place, {{"operator", failure.operation},
                                   {"requested_bytes", failure.requested},
                                   {"allocated_bytes", failure.allocated},
                                   {"reserved_bytes", failure.reserved},
                                   {"short_by_bytes", failure.short_by}});
}

Json object(const PhaseFigures& phase) {
  return {{"step", phase.step},
          {"phase", name_of(phase.phase)},
          {"peak_allocated_bytes", phase.peak_allocated},
          {"end_allocated_bytes", phase.end_allocated},
          {"peak_reserved_bytes", phase.peak_reserved}};
}

Json object(const CurvePoint& point) {
  Json fields = object(point.place);
  fields["edge"] = name_of(point.edge);
  fields["peak_allocated_bytes"] = point.peak_allocated;
  fields["peak_reserved_bytes"] = point.peak_reserved;
  fields["model_bytes"] = point.model;
  fields["non_model_bytes"] = point.non_model();
  return fields;
}

Json object(const ModuleFigures& row) {
  return {{"module", row.module},
          {"call", row.call},
          {"type", row.type},
          {"leaf", row.is_leaf},
          {"fwd_out_bytes", row.fwd_out},
          {"fwd_tmp_bytes", row.fwd_tmp},
          {"fwd_scratch_bytes", row.fwd_scratch},
          {"bwd_out_bytes", row.bwd_out},
          {"bwd_tmp_bytes", row.bwd_tmp}};
}

Json object(const LiveTensor& tensor) {
  return {{"bytes", tensor.bytes},
          {"category", name_of(tensor.category)},
          {"module", or_null(tensor.module)},
          {"shape", tensor.shape},
          {"dtype", tensor.dtype},
          {"made_by", tensor.made_by},
          {"kept_by", tensor.kept_by}};
}

Json object(const Share<Category>& share) { return {{"category", name_of(share.owner)}, {"bytes", share.bytes}}; }

Json object(const Share<std::optional<std::string>>& share) {
  return {{"module", or_null(share.owner)}, {"bytes", share.bytes}};
}

template <class Item>
Json array(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(object(item));
  return list;
}

Json object(const Setup& setup) {
  return {{"model", setup.model},
          {"gpu", setup.gpu},
          {"torch", setup.torch},
          {"runtime", setup.runtime},
          {"mode", setup.mode},
          {"optimizer", setup.optimizer},
          {"dtype", or_null(setup.dtype)},
          {"autocast", or_null(setup.autocast)},
          {"steps", setup.steps},
          {"boundaries", setup.boundaries},
          {"total_bytes", setup.total_bytes},
          {"usable_bytes", setup.usable_bytes},
          {"usable_given", setup.usable_given},
          {"inputs", array(setup.inputs)}};
}

Json object(const Peak& peak) {
  return {{"allocated_bytes", peak.allocated},
          {"active_bytes", peak.active},
          {"reserved_bytes", peak.reserved},
          {"context_bytes", peak.context},
          {"cudnn_allowance_bytes", peak.cudnn_allowance},
          {"device_bytes", peak.device()}};
}

std::string on_one_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

Json to_document(const Profile& profile) {
  Json document;
  document["schema_version"] = kSchemaVersion;
  document["kind"] = "predicted";
  document["confidence"] = name_of(profile.confidence());
  document["assumptions"] = array(profile.assumptions);
  document["setup"] = object(profile.setup);
  document["peak"] = object(profile.peak);
  document["peak_at"] = object_at(profile.peak.place, {{"operator", profile.peak.operation}});
  document["malloc_retries"] = profile.malloc_retries;
  document["fits"] = profile.fits();
  document["out_of_memory"] = profile.out_of_memory ? object(*profile.out_of_memory) : Json();
  document["phases"] = array(profile.phases);
  document["curve"] = array(profile.curve);
  document["modules"] = array(profile.modules);
  document["peak_by_category"] = array(peak_by_category(profile));
  document["peak_by_module"] = array(peak_by_module(profile));
  document["peak_tensors"] = array(profile.alive_at_peak);
  return document;
}

// A line for each row keeps a long profile readable to grep and diff.
std::string render_json(const Profile& profile) {
  const Json document = to_document(profile);
  std::vector<std::string> members;
  for (const auto& [key, value] : document.items()) {
    if (value.is_array() && !value.empty()) {
      std::vector<std::string> rows;
      for (const Json& row : value) rows.push_back(on_one_line(row));
      members.push_back(fmt::format("\"{}\": [\n    {}\n  ]", key, fmt::join(rows, ",\n    ")));
    } else {
      members.push_back(fmt::format("\"{}\": {}", key, on_one_line(value)));
    }
  }
  return fmt::format("{{\n  {}\n}}\n", fmt::join(members, ",\n  "));
}

}  // namespace memcast
