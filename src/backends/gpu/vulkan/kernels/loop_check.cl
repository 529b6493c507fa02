// Once an item has made 65,535 turns of loops, lavapipe ends every loop after its first, and says nothing. So there
// each kernel is followed by a loop that must turn twice.

void check_loops() {
  int turns = 0;
  NEVER_UNROLL
  while (turns < 2 + int(context.step < 0)) ++turns;
  if (turns < 2) is_within(faults_at(operands[operands_taken - 1], context.step), kCutLoop, 0, 0);
}
