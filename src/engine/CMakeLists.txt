treadle_layer(engine
  SOURCES
    engine.cpp
    generation.cpp
    generation_defaults.cpp
    input_lists.cpp
    logits.cpp
    memory_plan.cpp
    packed_inputs.cpp
    page_manager.cpp
    perplexity.cpp
    runner.cpp
    sampler.cpp
    scheduler.cpp
    split.cpp
    state_layout.cpp
    step_inputs.cpp
  USES treadle_compile treadle_models treadle_text)
