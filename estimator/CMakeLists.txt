add_subdirectory(allocator)

# An OBJECT library: the phantom device registers itself statically, and an archive's linker would drop that.
memcast_library(estimator OBJECT
  advice.cpp card_replay.cpp cards.cpp checkpoint_choice.cpp dataflow_recorder.cpp estimate.cpp fit.cpp graph_listing.cpp
  model_summary.cpp module_figures.cpp operator_coverage.cpp peak_contents.cpp propagation.cpp readings.cpp remedies.cpp
  settling.cpp shape_guesses.cpp size_search.cpp trial_run.cpp unstated.cpp worst_case.cpp
  phantom/backward_thread.cpp phantom/cuda_hooks.cpp phantom/device.cpp phantom/dispatch.cpp phantom/rule_book.cpp phantom/torch_release.cpp
  rules/attention.cpp rules/batch_norm.cpp rules/convolution.cpp rules/cub.cpp rules/cudnn_attention.cpp
  rules/dropout.cpp rules/efficient_attention.cpp rules/embedding.cpp rules/flash_attention.cpp rules/foreach.cpp
  rules/fused_layers.cpp rules/group_norm.cpp rules/indexing.cpp rules/layer_norm.cpp rules/linear_algebra.cpp
  rules/losses.cpp rules/matrix_products.cpp rules/memory.cpp rules/pointwise.cpp rules/pooling.cpp rules/random.cpp
  rules/reading_values.cpp rules/rearranging.cpp rules/recurrent.cpp rules/reduction_buffers.cpp rules/reductions.cpp
  rules/rules.cpp rules/softmax.cpp rules/sorting.cpp rules/sparse.cpp rules/torchvision.cpp rules/upsampling.cpp
  values/guesses.cpp values/known_values.cpp values/recipes.cpp values/value_observer.cpp)
target_link_libraries(memcast_estimator PUBLIC memcast_allocator memcast_step)
target_precompile_headers(memcast_estimator REUSE_FROM memcast_ir)
memcast_public(memcast_estimator estimate phantom)
