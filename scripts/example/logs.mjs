/** A made-up conversation, and the lines in which Claude Code 2.1.358 and Codex 0.177 would log it. */
const CACHE_LIFE_MINUTES = 5;
/** Each tool, as often as it is used, with the usual size of its result in tokens. */
const TOOLS = [
  ['Read', 2200],
  ['Read', 2200],
  ['Bash', 700],
  ['Bash', 700],
  ['Edit', 120],
  ['Grep', 400],
];

/**
 * Each call reads from the cache all that the one before it was sent, and adds that one's reply and
 * its tool's result. `breaks` has the minutes of rest before some calls.
 */
function converse(random, { start, calls, breaks = {} }) {
  let [time, cached, added] = [start, 0, 14_000 + random.below(6000)];
  return Array.from({ length: calls }, (_, index) => {
    const rest = breaks[index] ?? 0;
    time += rest * 60_000 + 4000 + random.below(50_000);
    const reads = rest > CACHE_LIFE_MINUTES ? 0 : cached;
    const [tool, size] = index < calls - 1 ? random.pick(TOOLS) : [];
    const output = random.longTailed(330, 0.7);
    const call = { time, fresh: 3, reads, writes: cached + added - reads, output, tool };
    cached += added;
    added = output + (tool ? random.longTailed(size, 0.6) : 0);
    return call;
  });
}

const iso = (time) => new Date(time).toISOString();

/** Returns the records of each of a session's files, by its path. */
export function claudeLogs(random, session) {
  const { cwd, subagent, titleModel, isKilled } = session;
  const sessionId = random.uuid();
  const path = `projects/${cwd.replaceAll('/', '-')}/${sessionId}`;
  const origin = { cwd, sessionId, version: '2.1.358', entrypoint: titleModel ? 'cli' : 'sdk-cli' };
  const [files, modelUsage] = [{}, {}];

  function bill(model, { fresh, reads = 0, writes = 0, output }) {
    const sum = (modelUsage[model] ??= { cacheCreationEphemeral1hInputTokens: 0 });
    const counts = {
      inputTokens: fresh,
      cacheReadInputTokens: reads,
      cacheCreationInputTokens: writes,
      outputTokens: output,
    };
    for (const [key, count] of Object.entries(counts)) sum[key] = (sum[key] ?? 0) + count;
  }

  function thread(calls, model, agentId) {
    const lines = [];
    let [parentUuid, base] = [null, undefined];
    const say = (type, time, members) => {
      const uuid = random.uuid();
      const place = { parentUuid, isSidechain: Boolean(agentId), agentId, uuid };
      lines.push({ ...place, type, timestamp: iso(time), ...members, ...origin });
      parentUuid = uuid;
    };
    say('user', calls[0].time - 3000, { message: { role: 'user', content: 'A prompt.' } });
    for (const [index, call] of calls.entries()) {
      const [requestRef, toolId] = [random.uuid(), `toolu_${random.hex(24)}`];
      const timestamp = iso(call.time - 2000);
      lines.push({ type: 'api-request', sessionId, agentId, id: requestRef, timestamp, base });
      base = requestRef;
      if (isKilled && !agentId && index === calls.length - 1) break;

      const delegates = subagent && !agentId && index === 2;
      const name = delegates ? 'Agent' : call.tool;
      const block = name ? { type: 'tool_use', id: toolId, name } : { type: 'text', text: 'Done.' };
      const usage = {
        input_tokens: call.fresh,
        cache_creation_input_tokens: call.writes,
        cache_read_input_tokens: call.reads,
        cache_creation: { ephemeral_5m_input_tokens: call.writes, ephemeral_1h_input_tokens: 0 },
        output_tokens: call.output,
      };
      const reply = { id: `msg_${random.hex(24)}`, role: 'assistant', model, content: [block] };
      const message = { ...reply, stop_reason: name ? 'tool_use' : 'end_turn', usage };
      say('assistant', call.time, { requestRef, message });
      bill(model, call);
      if (!name) continue;
      const content = [{ type: 'tool_result', tool_use_id: toolId, content: 'A result.' }];
      const toolUseResult = delegates ? delegate(call.time) : undefined;
      say('user', call.time + 1000, { message: { role: 'user', content }, toolUseResult });
    }
    return lines;
  }

  function delegate(start) {
    const agentId = `a${random.hex(16)}`;
    const calls = converse(random, { start, calls: 6 + random.below(14) });
    const lines = thread(calls, subagent.model, agentId);
    if (!subagent.isLost) files[`${path}/subagents/agent-${agentId}.jsonl`] = lines;
    const { fresh, reads, writes, output } = calls.at(-1);
    const totalTokens = fresh + reads + writes + output;
    return { agentId, agentType: 'Explore', totalTokens, totalToolUseCount: calls.length - 1 };
  }

  const main = thread(converse(random, session), session.model);
  if (titleModel) {
    main.splice(1, 0, { type: 'ai-title', aiTitle: 'A title', sessionId });
    bill(titleModel, { fresh: 400 + random.below(100), output: 14 });
  }
  if (!isKilled) main.push({ type: 'cost-state', sessionId, modelUsage });
  return { ...files, [`${path}.jsonl`]: main };
}

/** Returns the records of a rollout, by its path. */
export function codexLogs(random, session) {
  const { start, cwd, model, isKilled } = session;
  const [id, turn_id] = [random.uuid(), random.uuid()];
  const [lines, total] = [[], {}];
  const log = (time, type, payload) =>
    lines.push({ timestamp: iso(time), ordinal: lines.length, type, payload });

  const origin = { originator: 'codex_exec', source: 'exec', cli_version: '0.177.4' };
  log(start, 'session_meta', {
    id,
    timestamp: iso(start),
    cwd,
    ...origin,
    model_provider: 'openai',
  });
  log(start, 'event_msg', { type: 'task_started', turn_id });
  log(start, 'turn_context', { turn_id, cwd, model });
  for (const { time, fresh, reads, writes, output, tool } of converse(random, session)) {
    if (isKilled && !tool) break;
    const input = fresh + reads + writes;
    const usage = {
      input_tokens: input,
      cached_input_tokens: reads,
      cache_write_input_tokens: 0,
      output_tokens: output,
      reasoning_output_tokens: Math.floor(output / 2),
      total_tokens: input + output,
    };
    for (const [key, count] of Object.entries(usage)) total[key] = (total[key] ?? 0) + count;
    const call_id = `call_${random.hex(24)}`;
    const asked = { type: 'function_call', name: 'exec_command', arguments: '{}', call_id };
    log(time, 'response_item', tool ? asked : { type: 'message', role: 'assistant', content: [] });
    const ids = { thread_id: id, turn_id, response_id: `resp_${random.hex(24)}` };
    log(time, 'token_usage_record', { ...ids, model, usage, thread_token_usage: { ...total } });
    if (tool) log(time, 'response_item', { type: 'function_call_output', call_id, output: '' });
    const info = { total_token_usage: { ...total }, last_token_usage: usage };
    log(time, 'event_msg', { type: 'token_count', info });
    if (!tool) log(time, 'event_msg', { type: 'task_complete', turn_id });
  }
  const [day, clock] = iso(start).slice(0, 19).split('T');
  const name = `rollout-${day}T${clock.replaceAll(':', '-')}-${id}.jsonl`;
  return { [`sessions/${day.replaceAll('-', '/')}/${name}`]: lines };
}
