#include "ir/exported/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/archive/sparse_archive.h"
#include "ir/exported/graph_builder.h"
#include "ir/graph/nodes.h"
#include "ir/passes/recorded_names.h"
#include "ir/program/python_differences.h"
#include "support/text.h"

namespace memcast::exported {
namespace {

using caffe2::serialize::PyTorchStreamReader;

constexpr int kSchemaMajor = 8;  // A minor version only adds to it.

[[noreturn]] void refuse_version(const std::string& file, const char* kind, std::string_view version, int known) {
  throw BadInput(fmt::format("{} is a torch.export archive of {} version {}, and memcast reads version {}", file, kind,
                             version.substr(0, 20), known),
                 "Export it with a PyTorch from 2.9 to 2.16, or use a newer memcast.");
}

/// An archive may hold several programs. `--method` picks one, and `forward` is the one that torch.export.save writes.
std::string choose_model(PyTorchStreamReader& zip, const std::string& file, const std::string& method) {
  std::vector<std::string> models;
  bool is_compiled = false;
  for (const std::string& record : zip.getAllRecords()) {
    if (record.starts_with("models/") && record.ends_with(".json")) {
      models.push_back(record.substr(7, record.size() - 12));
    }
    is_compiled = is_compiled || record.starts_with("data/aotinductor/");
  }
  if (is_compiled && models.empty()) {
    throw BadInput(fmt::format("{} is an AOTInductor package, which holds compiled code and no graph", file),
                   R"(Save the program that it was compiled from: torch.export.save(program, "model.pt2"))");
  }
  TORCH_CHECK(!models.empty(), "it holds no program");
  std::string wanted = method;
  if (method == "forward") wanted = models.size() == 1 ? models.front() : "model";
  if (std::ranges::count(models, wanted) > 0) return wanted;
  throw BadInput(fmt::format("{} has no program {}", file, wanted),
                 fmt::format("Choose one with --method: {}.", fmt::join(models, ", ")));
}

bool reads_values(torch::jit::Graph& graph) {
  bool found = false;
  for_each_node(*graph.block(), [&](const torch::jit::Node& node) {
    const std::string_view name = node.kind().toUnqualString();
    found = found || name == "item" || name == "_local_scalar_dense" || name == "choose_branch";
  });
  return found;
}

}  // namespace

Program read_program(const std::shared_ptr<Archive>& archive, const LoadOptions& options) {
  PyTorchStreamReader zip(archive);
  const std::string file = archive->file().string();
  if (const std::string version = read_record(zip, "archive_version"); trim(version) != "0") {
    refuse_version(file, "archive", trim(version), 0);
  }
  const std::string model = choose_model(zip, file, options.method);
  const Document exported = read_document(zip, fmt::format("models/{}.json", model));
  if (const int major = exported.at("schema_version").at("major"); major != kSchemaMajor) {
    refuse_version(file, "schema", std::to_string(major), kSchemaMajor);
  }

  Weights weights(zip, model, options.read_weights);
  const ModuleTree modules = build_modules(exported.at("graph_module"), weights);
  Program program{
      .root = modules.root,
      .schema = c10::FunctionSchema("", "", {}, {}),
      .provenance = {.format = "torch.export",
                     .made = "exported",
                     .remedy = "Exporting bakes in dtypes, and the sizes that are not dynamic: "
                               "torch.export.export(model, args, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])"}};
  build_graph(exported, modules, options, program);
  examine_graph(program.provenance, *program.graph, true);
  note_python_differences(program, {.checkpoints = options.keep_arguments, .custom_functions = true});
  if (options.keep_names) {
    keep_names_of_source_lines(*program.graph);
    program.provenance.caveats.push_back(lacks_names(program.provenance));
  }
  if (modules.may_count_ties_twice) {
    program.provenance.caveats.push_back(
        {.text =
             "parameters that the graph never reads are not tied to others. An archive without weights does not tell",
         .is_upper_bound = true});
  }
  if (weights.lacks_values() && reads_values(*program.graph)) {
    program.provenance.caveats.push_back({"the constants that the graph reads are zeros. The archive has no values"});
  }
  return program;
}

}  // namespace memcast::exported
