#include "server/served_model.h"

#include "engine/model_text.h"

namespace treadle::server {

Task task_of(const ModelSource& source) { return source.task.value_or(own_task(source.checkpoint)); }

ServedModel::ServedModel(const ModelSource& source)
    : names(source.names),
      task(task_of(source)),
      config(source.checkpoint.config()),
      tokenizer(ModelText(source.checkpoint).tokenizer()),
      parallel(source.engine.memory.sequences) {
  if (task != Task::generate) return;
  chat_template = source.chat_template ? source.chat_template : ModelText(source.checkpoint).find_template();
  chat_defaults = treadle::chat_defaults(tokenizer);
  defaults = read_generation_defaults(source.checkpoint, tokenizer);
  token_index.emplace(tokenizer);
  parse_special = source.parse_special;
}

}  // namespace treadle::server
