import { count, entries, fields, kind, number, text, time, word } from '../../input/fields.js';
import type { Read } from '../../input/fields.js';

const figures = { n_input_tokens: count, n_cache_tokens: count, n_output_tokens: count };

/** One turn of the agent: a whole trial, or one of its steps. */
const step = {
  step_name: text,
  agent_result: { ...figures, cost_usd: number, model_usage: entries(figures) },
  exception_info: { exception_type: word },
};

/** The members of a trial's and a job's `config.json` and `result.json`, all in one. */
export const document = fields({
  ...step,
  id: text,
  started_at: time,
  trial_name: text,

  // A trial's result
  task_name: text,
  config: { job_id: text },
  agent_info: { name: word, model_info: { name: word } },
  step_results: [step],
  verifier_result: { rewards: entries(number) },

  // A trial's config
  job_id: text,
  task: { name: text, path: text },
  agent: { name: word },

  // A job's result and config
  n_total_trials: kind,
  stats: { n_retries: number },
  job_name: text,
  agents: kind,
  datasets: kind,
});

export type Document = Read<typeof document>;
export type Step = Read<typeof step>;
export type Figures = Read<typeof figures>;
