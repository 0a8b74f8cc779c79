/** What a gap can hide, and what a format can tell about one gap so that it can be sized. */

/** Each kind of hidden work, as `explain` words it. `allowance.ts` turns each into tokens. */
export const HIDDEN = {
  nothing: 'No further work.',
  request: 'One request like the call next to it.',
  output: "The rest of a reply's output, judged by the length of its text.",
  warm_up: "One request with the input of its thread's first call, and no reply.",
  small_call: 'One small request, such as the one that makes a title.',
  compaction: 'One request that reads the whole context and writes a summary.',
  subagent: "A subagent's calls, judged by the totals that its parent was given.",
  occasional_calls: 'An occasional retry or side call, in proportion to the calls that were seen.',
  anything: 'Any amount of work: nothing in the files bounds it.',
} as const;

export type Hidden = keyof typeof HIDDEN;

/** What a gap can show to be counted too high, as `explain` words it. */
export const DOUBTED = {
  cache: 'Cache counts may be added twice, so the floor leaves them out of these calls.',
  input: "These calls' input may be too high, so the floor leaves it out.",
  output: "These calls' output may be too high, so the floor leaves it out.",
  everything: 'These calls may be counted too high, so the floor leaves them out.',
} as const;

export type Doubted = keyof typeof DOUBTED | 'nothing';

/** What the files tell about the size of one gap. Leave out whatever they do not. */
export interface Clues {
  /** How many requests, replies or subagents the gap stands for. The default is one. */
  count?: number;
  /**
   * The input of one hidden request, with its cache, where something better than the neighbouring
   * call is known. For a subagent, this is the context of its last call.
   */
  inputTokens?: number;
  /** The length of what the replies wrote, all together: text, thinking and tool arguments. */
  characters?: number;
  /** The part of those replies' output that entries already hold, such as a placeholder count. */
  countedOutput?: number;
  /** The model that a lost request asked for. It prices the request, and does not scope the gap. */
  model?: string;
  /** How many tools a subagent used. */
  toolUses?: number;
}
