#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/gradient_call.h"
#include "core/host_view.h"
#include "core/key.h"
#include "core/layout.h"
#include "treadle/tensor.h"

namespace treadle {

using Layouts = std::span<const Layout>;

/// One result of an op: its layout, and whose memory it lies in.
struct Result {
  enum class Kind : std::uint8_t { fresh, view, written };

  static Result fresh(DType dtype, const Shape& shape) { return {Kind::fresh, dense_layout(dtype, shape)}; }
  static Result view(int input, const Layout& layout, std::int64_t offset) {
    return {Kind::view, layout, input, offset};
  }
  static Result written(int input) { return {Kind::written, {}, input}; }

  Kind kind;
  Layout layout;
  int input = 0;
  /// In bytes from the start of the viewed input.
  std::int64_t offset = 0;
};

/// What an op's shape rule says about one use of it. Inputs are named by position.
struct Signature {
  std::vector<Result> results;
  /// The inputs whose axis 0 is that of the fresh results, each index of it worked on alone.
  std::vector<int> row_wise;
  /// The inputs that may be packed.
  std::vector<int> packable;
};

/// An op's definition is a plain struct of attributes with a name and a shape rule, which throws if the inputs do not
/// fit. It may also have
///     void reference(HostViews inputs, HostViews outputs) const;   in float64; all but views and fusions do
///     Gradients gradient(const GradientCall& call) const;          written in ops
template <class Definition>
concept OpDefinition = requires(const Definition& definition, Layouts inputs) {
  std::string_view{Definition::kName};
  Signature{definition.infer(inputs)};
};

/// An immutable handle to any definition.
class Op {
 public:
  template <OpDefinition Definition>
  Op(Definition definition)  // NOLINT(*-explicit-constructor)
      : self_(std::make_shared<const Model<Definition>>(std::move(definition))) {}

  std::string_view name() const { return self_->name(); }
  Signature infer(Layouts inputs) const { return self_->infer(inputs); }
  bool has_reference() const { return self_->has_reference(); }
  void reference(HostViews inputs, HostViews outputs) const { self_->reference(inputs, outputs); }

  /// Throws UnsupportedError, naming the op, if it has no rule.
  Gradients gradient(const GradientCall& call) const { return self_->gradient(call); }

  /// The name and every attribute.
  void append_key(std::string& key) const { self_->append_key(key); }

  /// The definition, or null if it is of another type.
  template <class Definition>
  const Definition* as() const {
    const auto* model = dynamic_cast<const Model<Definition>*>(self_.get());
    return model != nullptr ? &model->definition : nullptr;
  }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual std::string_view name() const = 0;
    virtual Signature infer(Layouts inputs) const = 0;
    virtual bool has_reference() const = 0;
    virtual void reference(HostViews inputs, HostViews outputs) const = 0;
    virtual Gradients gradient(const GradientCall& call) const = 0;
    virtual void append_key(std::string& key) const = 0;

    [[noreturn]] void lacks(std::string_view part) const;
  };

  template <class Definition>
  struct Model final : Interface {
    static constexpr bool kHasReference = requires { &Definition::reference; };

    explicit Model(Definition given) : definition(std::move(given)) {}
    std::string_view name() const override { return Definition::kName; }
    Signature infer(Layouts inputs) const override { return definition.infer(inputs); }
    bool has_reference() const override { return kHasReference; }

    void reference([[maybe_unused]] HostViews inputs, [[maybe_unused]] HostViews outputs) const override {
      if constexpr (kHasReference) {
        definition.reference(inputs, outputs);
      } else {
        lacks("reference");
      }
    }

    Gradients gradient([[maybe_unused]] const GradientCall& call) const override {
      if constexpr (requires { &Definition::gradient; }) {
        return definition.gradient(call);
      } else {
        lacks("gradient");
      }
    }

    void append_key(std::string& key) const override {
      treadle::append_key(key, name());
      treadle::append_key(key, definition);
    }

    Definition definition;
  };

  std::shared_ptr<const Interface> self_;
};

}  // namespace treadle
