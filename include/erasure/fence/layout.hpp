// What the guards need of a scope's plan: which tables name a root row, and by which values.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "erasure/catalog/plan.hpp"
#include "erasure/fence/form.hpp"
#include "erasure/fence/key.hpp"

namespace erasure::fence {

// Columns or expressions of a root row, and how their values are spelled.
struct Source {
  Source() = default;
  explicit Source(catalog::Key key);

  // The terms' texts, joined by kTermSeparator. Nothing if a value is NULL.
  std::optional<std::string> spell(const Datum* values, const bool* nulls) const;

  catalog::Key key;
  std::vector<Form> forms;
};

inline constexpr char kTermSeparator = '\0';

// One way in which a table's rows name a root row, where only a guard can stop them once that is fenced.
struct Reference {
  Scope scope;
  Kind kind;
  catalog::Key child;
  catalog::Fragment condition;
  std::vector<catalog::Comparison> comparisons;
  Source parent;
  bool needs_parent = false;  // a foreign key sees to it that the root row exists
  // With subject_from: the terms are those of the edge to the root, and then the sub.
  bool gives_sub = false;
};

struct Layout {
  std::shared_ptr<const catalog::Root> root;  // null if the scope has no registration that a guard can use
  catalog::PlanPtr plan;

  std::unordered_map<Oid, std::vector<Reference>> references;  // by whole table
  std::vector<Source> linked_values;

  // What tells root rows apart: the primary key, or else the key column.
  catalog::Key primary_key;
  // The columns of a tombstone that cannot change. Empty if root rows are deleted.
  std::vector<std::string> frozen_columns;
  // The columns that a purge finds its rows by: the key, and those that linked values read.
  std::vector<std::string> anchor_columns;
  // The edge from the subject_from table to the root.
  const catalog::Edge* subject_edge = nullptr;
  // The scopes, other than by the row that it starts from, whose root rows this scope's sweep can delete.
  std::vector<Scope> further_roots;
};

std::shared_ptr<const Layout> layout_of(Scope scope);

inline constexpr std::array kScopes = {Scope::subject, Scope::workspace};

}  // namespace erasure::fence
