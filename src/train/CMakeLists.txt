treadle_layer(train
  SOURCES
    chat_turns.cpp
    dataset.cpp
    finetune.cpp
    identity.cpp
    learner.cpp
    run_folder.cpp
    schedule.cpp
  USES treadle_engine)

# All the time is spent in the programs that this layer compiles.
target_compile_options(treadle_train PRIVATE $<$<CONFIG:Release>:-O1>)
