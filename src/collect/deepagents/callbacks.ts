/** LangChain's callbacks, known by shape alone, so that it need not be installed. */
import { delegationOf } from '../../extractors/deepagents/records.js';
import { asArray, asNumber, asObject } from '../../json.js';
import {
  generationInfo as infoFields,
  messageBody,
  readMessageUsage,
} from '../../providers/langchain.js';
import type { Reply } from '../../providers/reply.js';
import type { Calls } from './calls.js';

/** What `collectUsage` hands to the invocation: LangChain's `CallbackHandlerMethods`. */
export interface Callbacks {
  awaitHandlers: true;
  handleChainStart(chain: unknown, inputs: unknown, id: string, parent?: string): void;
  handleToolStart(
    tool: unknown,
    input: unknown,
    id: string,
    parent?: string,
    tags?: unknown,
    metadata?: unknown,
    name?: string,
  ): void;
  handleLLMStart(model: unknown, prompts: unknown, id: string, parent?: string): void;
  handleChatModelStart(model: unknown, messages: unknown, id: string, parent?: string): void;
  handleLLMEnd(output: unknown, id: string, parent?: string, tags?: unknown, extra?: unknown): void;
  handleLLMError(error: unknown, id: string): void;
}

/** Follows the tree of runs, to find work that was handed to another process. */
export class Delegations {
  /** For each run under a `task` tool, the nearest such tool run. */
  readonly #taskOf = new Map<string | undefined, string>();
  readonly #unseen = new Set<string>();

  /** A `task` with no model call beneath it was a remote graph. */
  get anyRemote(): boolean {
    return this.#unseen.size > 0;
  }

  run(id: string, parent: string | undefined, tool?: string): void {
    const delegation = delegationOf(tool);
    const task = delegation === 'task' ? id : this.#taskOf.get(parent);
    if (task !== undefined) this.#taskOf.set(id, task);
    if (delegation) this.#unseen.add(id);
  }

  modelCall(parent: string | undefined): void {
    this.#unseen.delete(this.#taskOf.get(parent) ?? '');
  }
}

export function callbacksFor(calls: Calls, delegations: Delegations): Callbacks {
  const begin = (_model: unknown, _input: unknown, id: string, parent?: string): void => {
    calls.begin(id);
    delegations.modelCall(parent);
  };
  return {
    // By default LangChain runs callbacks in the background, where they could trail the result.
    awaitHandlers: true,
    handleChainStart: (_chain, _inputs, id, parent) => delegations.run(id, parent),
    handleToolStart: (_tool, _input, id, parent, _tags, _metadata, name) =>
      delegations.run(id, parent, name),
    handleLLMStart: begin,
    handleChatModelStart: begin,
    handleLLMEnd(output, id, _parent, _tags, extra) {
      if (asObject(extra).cached === true) calls.finish(id, { kind: 'replayed' });
      else calls.finish(id, { kind: 'answered', reply: replyOf(output) });
    },
    handleLLMError: (error, id) => calls.finish(id, { kind: 'failed', status: statusOf(error) }),
  };
}

/** LangChain wraps some of a client's errors, such as a context overflow. */
function statusOf(error: unknown): number | undefined {
  const { status, statusCode, cause } = asObject(error);
  return asNumber(status ?? statusCode ?? asObject(cause).status);
}

function replyOf(output: unknown): Reply {
  const { message, generationInfo } = asObject(
    asArray(asArray(asObject(output).generations)[0])[0],
  );
  const body = messageBody.from(message);
  const { responseId, servedModel, counts } = readMessageUsage(
    body,
    infoFields.from(generationInfo),
  );
  return {
    // LangChain makes up an id where the provider gave none.
    id: responseId ?? (body.id?.startsWith('run-') ? undefined : body.id),
    model: servedModel,
    status: counts ? 'final' : 'absent',
    parts: counts ? [{ kind: 'call', counts }] : [],
  };
}
