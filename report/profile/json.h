// A Profile as JSON, in both directions. docs/reference/json.md describes the fields.
#pragma once

#include "job/option_table.h"
#include "report/profile/profile.h"
#include "support/json.h"

namespace memcast {

Json to_document(const Profile& profile);

// What other files share with a profile.

void fields(auto& io, Is<Input> auto& input) {
  io.required("name", input.name);
  io.required("shape", input.shape);
  io.required("dtype", input.dtype);
  io.optional("dtype_inferred", input.dtype_inferred);
  io.sparse("fill", input.fill);
}

void fields(auto& io, Is<PlainArgument> auto& argument) {
  io.required("name", argument.name);
  io.required("value", argument.value);
  io.optional("default", argument.is_default);
}

template <Is<Setup> SetupType>
void option_fields(auto& io, SetupType& setup, StepOption::Stored which) {
  using enum StepOption::Stored;
  constexpr bool kIsReading = !std::is_const_v<SetupType>;
  for (const StepOption& option : step_options()) {
    OptionValue value = option.value_in(setup);
    if (option.stored != which || (which == kUnlessDefault && !kIsReading && value == option.default_value())) continue;
    std::visit(
        [&](auto& typed) { which == kRequired ? io.required(option.key, typed) : io.optional(option.key, typed); },
        value);
    if constexpr (kIsReading) option.store(value, setup);
  }
}

void fields(auto& io, Is<Setup> auto& setup) {
  using enum StepOption::Stored;
  io.optional("model", setup.model);
  io.optional("method", setup.method);
  io.required("gpu", setup.gpu);
  io.required("torch", setup.torch);
  option_fields(io, setup, kRequired);
  if constexpr (!std::is_const_v<std::remove_reference_t<decltype(setup)>>)
    setup.runtime = migrated_runtime(setup.runtime);
  option_fields(io, setup, kBeforeCard);
  io.optional("total_bytes", setup.total_bytes);
  io.optional("usable_bytes", setup.usable_bytes);
  io.optional("usable_given", setup.usable_given);
  io.optional("steps_given", setup.steps_given);
  io.sparse("headroom_bytes", setup.headroom_bytes);
  io.required("inputs", setup.inputs);
  io.optional("arguments", setup.arguments);
  option_fields(io, setup, kAfterInputs);
  option_fields(io, setup, kUnlessDefault);
  io.sparse("allocator", setup.allocator);
  io.sparse("cudnn", setup.cudnn);
  io.sparse("workspaces", setup.workspaces);
  io.sparse("command", setup.command);
  io.sparse("rank", setup.rank);
  io.sparse("cards", setup.cards);
  io.sparse("assume_steady", setup.assumes_steady);
}

void fields(auto& io, Is<Peak> auto& peak) {
  io.required("allocated_bytes", peak.allocated);
  io.required("active_bytes", peak.active);
  io.required("reserved_bytes", peak.reserved);
  io.optional("context_bytes", peak.context);
  io.optional("cudnn_allowance_bytes", peak.cudnn_allowance);
  io.sparse("nccl_allowance_bytes", peak.nccl_allowance);
  io.sparse("cudnn_search_bytes", peak.cudnn_search);
  io.derived("device_bytes", peak.device());
}

void fields(auto& io, Is<HeavierJob> auto& job) {
  io.required("options", job.options);
  io.required("light_options", job.light_options);
  io.required("peak", job.peak);
  io.required("fits", job.fits);
}

void fields(auto& io, Is<Assumption> auto& assumption) {
  io.optional("confidence", assumption.confidence);
  io.required("text", assumption.text);
  io.optional("module", assumption.module);
  io.optional("source", assumption.source);
}

void fields(auto& io, Is<Place> auto& place) {
  io.required("step", place.step);
  io.optional("micro_batch", place.micro_batch);
  io.required("phase", place.phase);
  io.optional("module", place.module);
  io.optional("call", place.call);
}

void fields(auto& io, Is<OutOfMemory> auto& failure) {
  fields(io, failure.place);
  io.optional("operator", failure.operation);
  io.required("requested_bytes", failure.requested);
  io.required("allocated_bytes", failure.allocated);
  io.required("reserved_bytes", failure.reserved);
  io.required("short_by_bytes", failure.short_by);
  io.sparse("free_on_card_bytes", failure.free_on_card);
  io.sparse("largest_free_block_bytes", failure.largest_free_block);
  io.sparse("source", failure.source);
}

void fields(auto& io, Is<LiveTensor> auto& tensor) {
  io.required("bytes", tensor.bytes);
  io.required("category", tensor.category);
  io.optional("module", tensor.module);
  io.optional("shape", tensor.shape);
  io.optional("dtype", tensor.dtype);
  io.optional("made_by", tensor.made_by);
  io.optional("kept_by", tensor.kept_by);
  io.sparse("source", tensor.source);
  io.sparse("library_source", tensor.library_source);
  io.sparse("stack", tensor.stack);
  io.sparse("phase", tensor.phase);
  io.sparse("cause", tensor.cause);
}

void fields(auto& io, Is<Serving> auto& serving) {
  io.required("engine", serving.engine);
  io.required("kv_tokens", serving.kv_tokens);
  io.derived("max_concurrency", serving.max_concurrency());
  io.required("length", serving.length);
  io.optional("length_of_model", serving.length_of_model);
  io.optional("most_sequences", serving.most_sequences);
  io.required("cards", serving.cards);
  io.optional("refusal", serving.refusal);
  io.optional("longest_length", serving.longest_length);
  for (const auto& [name, part] : kServingParts) io.required(std::string(name) + "_bytes", serving.*part);
}

void fields(auto& io, Is<Finding> auto& finding) {
  io.required("cause", finding.cause);
  io.required("bytes", finding.bytes);
  io.required("text", finding.text);
  io.required("fix", finding.fix);
  io.optional("source", finding.source);
  io.optional("library_source", finding.library_source);
  io.optional("kept_by", finding.kept_by);
}

void fields(auto& io, Is<Share<Category>> auto& share) {
  io.required("category", share.owner);
  io.required("bytes", share.bytes);
}

void fields(auto& io, Is<Share<SourceLines>> auto& share) {
  io.required("source", share.owner.source);
  io.sparse("library_source", share.owner.library_source);
  if (share.owner.is_backward) io.derived("phase", Phase::kBackward);
  io.required("bytes", share.bytes);
}

void fields(auto& io, Is<ModuleShare> auto& share) {
  io.required("module", share.owner);
  io.required("bytes", share.bytes);
}

}  // namespace memcast
