#pragma once

// Each answers one route, from a parsed body and the model that it names.

#include "io/json.h"
#include "server/service.h"

namespace treadle::server {

void complete_chat(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client);
void complete_text(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client);
void complete_as_llama(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client);
void apply_template(Service& service, const ServedModel& model, const JsonValue& body, const Responder& client);

}  // namespace treadle::server
