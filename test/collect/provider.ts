/** A scripted provider on loopback, for three wire formats, with a ledger of what it billed. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export interface Step {
  text?: string;
  /** The model that is served. */
  model?: string;
  tools?: [name: string, args: object][];
  /** Answer with this status and `text` as the error, and bill nothing. */
  status?: number;
  /** Bill the request, and lose the connection before the headers or in the middle of the body. */
  cut?: 'before' | 'midway';
  /** Called in the middle of the body. The rest waits for it. */
  hold?: () => Promise<unknown>;
}

export interface Bill {
  id: string;
  model: string;
  /** With the cache. */
  input: number;
  cached: number;
  output: number;
}

export type Script = Step[] | ((request: any) => Step);

export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export async function provider(script: Script = []) {
  const ledger: Bill[] = [];
  const { url } = await serve(async (request, response) => {
    const body = JSON.parse(await text(request));
    const step = (Array.isArray(script) ? script.shift() : script(body)) ?? {};
    if (step.status) return refuse(response, step.status, step.text);
    const n = ledger.length + 1;
    const bill = {
      id: `reply-${randomUUID()}`,
      model: step.model ?? `${body.model}-served`,
      input: 1000 + 37 * n,
      cached: 100 + n,
      output: 50 + 3 * n,
    };
    ledger.push(bill);
    if (step.cut === 'before') return response.destroy();
    const api = request.url!.split('/').at(-1) as keyof typeof WIRES;
    const wire = wireText(api, bill, step, body.stream);
    const type = body.stream ? 'text/event-stream' : 'application/json';
    const middle = body.stream ? wire.indexOf('\n\n') + 2 : 20;
    response.writeHead(200, { 'content-type': type }).write(wire.slice(0, middle));
    await step.hold?.();
    if (step.cut) setImmediate(() => response.socket?.destroySoon());
    else response.end(wire.slice(middle));
  });
  return { url, ledger };
}

export function billed(ledger: Bill[]) {
  const sum = (key: 'input' | 'cached' | 'output') => ledger.reduce((all, it) => all + it[key], 0);
  return {
    input_tokens: sum('input'),
    cached_input_tokens: sum('cached'),
    output_tokens: sum('output'),
    total_tokens: sum('input') + sum('output'),
    requests: ledger.length,
  };
}

export function wireText(api: keyof typeof WIRES, bill: Bill, step: Step, stream: boolean) {
  const { whole, events } = WIRES[api](bill, step);
  const frame = (event: any) =>
    `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
  if (!stream) return JSON.stringify(whole);
  return events.map(frame).join('') + (api === 'completions' ? 'data: [DONE]\n\n' : '');
}

function refuse(response: ServerResponse, status: number, message = 'Try again.') {
  response
    .writeHead(status, { 'content-type': 'application/json', 'retry-after-ms': '1' })
    .end(JSON.stringify({ type: 'error', error: { type: 'scripted', message } }));
}

const WIRES = { completions, messages, responses };

function completions({ id, model, input, cached, output }: Bill, step: Step) {
  const tool_calls = step.tools?.map(([name, args], index) => ({
    index,
    id: `call-${randomUUID()}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }));
  const message = { role: 'assistant', content: step.text ?? 'Done.', tool_calls };
  const finish_reason = tool_calls ? 'tool_calls' : 'stop';
  const usage = {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached },
  };
  const chunk = { id, model, object: 'chat.completion.chunk' };
  const choices = [{ index: 0, message, finish_reason }];
  return {
    whole: { id, model, object: 'chat.completion', choices, usage },
    events: [
      { ...chunk, choices: [{ index: 0, delta: message }] },
      { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }] },
      { ...chunk, choices: [], usage },
    ],
  };
}

function messages({ id, model, input, cached, output }: Bill, step: Step) {
  const content: any[] = step.tools?.map(([name, args]) => ({
    type: 'tool_use',
    id: `toolu-${randomUUID()}`,
    name,
    input: args,
  })) ?? [{ type: 'text', text: step.text ?? 'Done.' }];
  const stop_reason = step.tools ? 'tool_use' : 'end_turn';
  const usage = {
    input_tokens: input - cached - 7,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: 7,
    output_tokens: output,
  };
  const message = { id, model, type: 'message', role: 'assistant' };
  const opening = { ...message, content: [], usage: { ...usage, output_tokens: 1 } };
  const blocks = content.flatMap((block, index) => {
    const [empty, delta] = block.input
      ? [{ input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }]
      : [{ text: '' }, { type: 'text_delta', text: block.text }];
    return [
      { type: 'content_block_start', index, content_block: { ...block, ...empty } },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ];
  });
  return {
    whole: { ...message, content, stop_reason, usage },
    events: [
      { type: 'message_start', message: opening },
      ...blocks,
      { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: output } },
      { type: 'message_stop' },
    ],
  };
}

function responses({ id, model, input, cached, output }: Bill, step: Step) {
  const content = [{ type: 'output_text', text: step.text ?? 'Done.', annotations: [] }];
  const item = { type: 'message', id: `msg-${randomUUID()}`, role: 'assistant', content };
  const usage = {
    input_tokens: input,
    input_tokens_details: { cached_tokens: cached },
    output_tokens: output,
    total_tokens: input + output,
  };
  const opening = { id, model, object: 'response', status: 'in_progress', output: [] };
  const whole = { ...opening, status: 'completed', output: [item], usage };
  return {
    whole,
    events: [
      { type: 'response.created', response: opening },
      { type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } },
      { type: 'response.output_text.delta', content_index: 0, delta: content[0].text },
      { type: 'response.completed', response: whole },
    ],
  };
}

/** A point in a reply that a test can wait for, and then let pass. */
export function gate() {
  let arrive!: () => void;
  let open!: () => void;
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { reached, open, hold: () => (arrive(), opened) };
}
