// The gradients of one tile of scores. The weights are worked out again from each row's log-sum-exp.

#include "backends/gpu/kernels/attention_problem.cl"

#define GRADIENT_INPUTS PROBLEM_INPUTS, INPUT(arrived), INPUT(moments)

/// Gives each pair the factor that the gradient of `role` needs: for the values its weight, for the queries and the
/// keys the gradient of its product, and for any term that of its score. For keys and values, the tile is transposed.
FUNCTION void find_factors(const Problem* p, LOCAL TileMemory* memory, LOCAL const TileLists* lists, i64 first_key,
                           Bytes arrived, GLOBAL const RowMoments* moments, int role, Tile* factors) {
  const bool by_keys = role == kRoleKeys || role == kRoleValues;
  const HeadRows queries = ROWS_OF(p, kRoleQueries);
  const HeadRows keys = ROWS_OF(p, kRoleKeys);
  HeadRows of_results = rows_of_role(p, kRoleArrived, arrived);
  HeadRows values = ROWS_OF(p, kRoleValues);
  if (role == kRoleValues) of_results.width = values.width = 0;
  Tile products;
  Tile of_weights;
  multiply_rows(memory, by_keys ? keys : queries, by_keys ? lists->key_starts : lists->query_starts,
                by_keys ? queries : keys, by_keys ? lists->query_starts : lists->key_starts, &products);
  multiply_rows(memory, by_keys ? values : of_results, by_keys ? lists->value_starts : lists->arrived_starts,
                by_keys ? of_results : values, by_keys ? lists->arrived_starts : lists->value_starts, &of_weights);

  FOR_OWN(i, kOwnRows) {
    FOR_OWN(j, kOwnColumns) {
      const Pair pair =
          pair_at(p, lists, first_key, by_keys ? own_column(j) : own_row(i), by_keys ? own_row(i) : own_column(j));
      const Score score = score_of(p, pair, products.at[i][j]);
      factors->at[i][j] = 0;
      if (score.value == -INFINITY) continue;
      float factor;
      if (has_role(p, kRoleValues)) {
        const RowMoments row = moments[dense_row(p, pair.query, pair.head)];
        factor = exp(score.value - row.log_total) * (role == kRoleValues ? 1 : of_weights.at[i][j] - row.mean);
      } else {
        const i64 index = index_of(p, kRoleArrived, pair.head, pair.query, SEQUENCE(p).first_key + pair.key);
        factor = load_float(arrived, index, p->call.operands[kRoleArrived].dtype);
      }
      factors->at[i][j] = role == kRoleQueries || role == kRoleKeys ? factor * score.slope : factor;
    }
  }
}
