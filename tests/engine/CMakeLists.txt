treadle_test(engine
  SOURCES
    allocations.cpp
    engine_test.cpp
    launches_test.cpp
    random_model.cpp
    same_bits_test.cpp
    sampler_test.cpp
    scheduler_test.cpp
    warm_step_test.cpp
  USES treadle_backends treadle_engine)
