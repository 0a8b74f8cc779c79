/** The fields that are read of a trajectory. */
import {
  count,
  either,
  fields,
  flag,
  length,
  number,
  text,
  time,
  unread,
  whole,
  word,
  type Read,
} from '../../input/fields.js';
import { loggedResponse } from '../../providers/response.js';
import { event } from '../atof/records.js';

const metrics = {
  prompt_tokens: count,
  cached_tokens: count,
  completion_tokens: count,
  cost_usd: number,
  // The format has no names for cache writes and reasoning, so each converter has its own.
  extra: either({
    counts: {
      cache_creation_input_tokens: count,
      cache_write_input_tokens: count,
      cache_write_tokens: count,
      reasoning_tokens: count,
      reasoning_output_tokens: count,
      thoughts_tokens: count,
    },
    whole,
  }),
};

const step = {
  source: word,
  timestamp: either({ text, time }),
  model_name: word,
  message: length,
  is_copied_context: flag,
  llm_call_count: count,
  tool_calls: [{ function_name: word }],
  metrics,
  observation: {
    results: [
      {
        subagent_trajectory_ref: [{ trajectory_path: text, trajectory_id: text, session_id: text }],
      },
    ],
  },
  extra: {
    /** Only Relay writes these two: the call that a step is part of, and its response. */
    ancestry: { function_id: text },
    llm_response: loggedResponse,
    /** Harbor's converter for Claude Code marks a subagent's steps so. */
    is_sidechain: flag,
  },
};

export const trajectoryFields = fields({
  schema_version: word,
  session_id: text,
  trajectory_id: text,
  agent: { name: word, model_name: word },
  steps: [step],
  final_metrics: {
    total_prompt_tokens: count,
    total_cached_tokens: count,
    total_completion_tokens: count,
    total_cost_usd: number,
  },
  continued_trajectory_ref: text,
  /** Each is a trajectory again. */
  subagent_trajectories: [unread],
  /** Relay's plugin embeds the run's whole event log. */
  extra: { observed_events: [event] },
  /** Version 2 is a draft, in which `{"type":"meta","meta":{…}}` is followed by a line for each step. */
  type: word,
  meta: unread,
});

export type TrajectoryRecord = Read<typeof trajectoryFields>;
export type Step = Read<typeof step>;

export function headerOf(record: TrajectoryRecord): TrajectoryRecord {
  return record.type === 'meta' ? record.meta.read(trajectoryFields) : record;
}

export function isTrajectory(record: TrajectoryRecord): boolean {
  return headerOf(record).schema_version?.startsWith('ATIF-v') ?? false;
}
