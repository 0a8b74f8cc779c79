import type { Place } from '../../accounting/gaps.js';
import { asArray, asObject, type JsonObject } from '../../json.js';
import { readReply, type Call } from './call.js';
import { readMessage } from './message.js';
import { delegationOf, type Delegation } from './tools.js';

/** A model step is the graph node in which the agent calls its model. */
type Role = 'root' | 'model' | 'model_step' | Delegation;

/**
 * One record of what LangChain calls a run: a chain, a tool or a model call. Events and LangSmith
 * rows share their ids. What a record does not show is undefined, so copies can merge.
 */
export interface Span extends Place {
  id: string;
  role?: Role;
  /** Its root; for a root, another one whose calls cannot be told from its own. */
  linkedTo?: string;
  thread?: string;
  time?: number;
  started?: true;
  ended?: true;
  failed?: true;
  call?: Call;

  /** Events: it came while its root was open. */
  inRoot?: true;
  /** Events: one file holds this root from its start to its end. */
  watched?: true;
  /** Events: a model run was seen beneath it. */
  hasModelRun?: true;

  /** Rows: it is one, and it says that the run has ended. */
  row?: 'running' | 'ended';
  parent?: string;
  /** Rows: it is a tool's run. */
  isTool?: true;
  /** Rows: the server's figures, which include all descendants. */
  rollup?: { input: number; output: number };
  /** Rows: the last reply in a root's output. */
  lastReply?: string;
}

const MODEL_STEPS: readonly unknown[] = ['model', 'model_request', 'agent'];

/** `type` is a row's `run_type`, or the middle of an event's name. */
export function roleOf(type: unknown, name: unknown, metadata: JsonObject): Role | undefined {
  if (type === 'llm' || type === 'chat_model') return 'model';
  if (type === 'tool') return delegationOf(name);
  const isModelStep = name === metadata.langgraph_node && MODEL_STEPS.includes(name);
  return type === 'chain' && isModelStep ? 'model_step' : undefined;
}

/** The output of a model run is a message, or holds one as its first generation. */
export function readOutput(output: unknown, runId: string): Call {
  const [first] = asArray(asObject(output).generations);
  const generation = asObject(Array.isArray(first) ? first[0] : first);
  const message = readMessage(output) ?? readMessage(generation.message);
  if (!message) return {};
  const call = readReply(
    message,
    asObject(generation.generationInfo ?? generation.generation_info),
  );
  // Python puts an index after this id if the reply came whole.
  if (call.messageId === `lc_run--${runId}`) call.streamed = true;
  return call;
}
