/** Session logs in the line shapes of Claude Code 2.1.358. */
const MODELS = ['claude-sonnet-4-5-20250929', 'claude-opus-4-6', 'claude-haiku-4-5-20251001'];
const VERSION = '2.1.358';

export function claudeSession(random, { bytes, start, write, bill }) {
  const sessionId = random.uuid();
  const project = `project-${random.below(20)}`;
  const model = random.pick(MODELS);
  const file = write(`projects/-home-dev-${project}/${sessionId}.jsonl`);
  const sum = {
    inputTokens: 0,
    outputTokens: 0,
    cacheReadInputTokens: 0,
    cacheCreationInputTokens: 0,
  };
  let [time, parentUuid, base] = [start, null, undefined];
  const timestamp = () => new Date((time += random.below(3000))).toISOString();
  const say = (members, after) => {
    const uuid = random.uuid();
    const place = { userType: 'external', entrypoint: 'sdk-cli', cwd: `/home/dev/${project}` };
    const origin = { ...place, sessionId, version: VERSION, gitBranch: 'main' };
    file.add({
      parentUuid,
      isSidechain: false,
      ...members,
      uuid,
      timestamp: timestamp(),
      ...after,
      ...origin,
    });
    parentUuid = uuid;
  };
  const prompt = (content, after) =>
    say({ promptId: random.uuid(), type: 'user', message: { role: 'user', content } }, after);

  file.add({ type: 'api-request-route', provider: 'firstParty', credential: 'key', sessionId });
  prompt(random.text(300));
  say({
    attachment: { type: 'prompt_snapshot', systemPrompt: [random.text(8000)] },
    type: 'attachment',
  });
  file.add({
    type: 'api-request-shape',
    sessionId,
    shapeHash: random.hex(64),
    shape: { system: random.text(8000) },
  });
  do {
    const requestRef = random.uuid();
    const params = { model, max_tokens: 128000, thinking: { type: 'adaptive' } };
    const tail = [random.hex(64), random.hex(64)];
    file.add({
      type: 'api-request',
      sessionId,
      id: requestRef,
      timestamp: timestamp(),
      version: VERSION,
      querySource: 'sdk',
      shapeHash: random.hex(64),
      params,
      base,
      tail,
      requestDigest: random.hex(64),
    });
    base = requestRef;

    const [fresh, reads, writes, output] = [900, 150_000, 5000, 1500].map(
      (most) => 1 + random.below(most),
    );
    sum.inputTokens += fresh;
    sum.cacheReadInputTokens += reads;
    sum.cacheCreationInputTokens += writes;
    sum.outputTokens += output;
    bill(fresh + reads + writes, output);
    const usage = {
      input_tokens: fresh,
      cache_creation_input_tokens: writes,
      cache_read_input_tokens: reads,
      output_tokens: output,
      output_tokens_details: { thinking_tokens: 0 },
      server_tool_use: { web_search_requests: 0, web_fetch_requests: 0 },
      service_tier: 'standard',
      cache_creation: { ephemeral_1h_input_tokens: 0, ephemeral_5m_input_tokens: writes },
      inference_geo: '',
      iterations: [],
      speed: 'standard',
    };
    const [id, requestId, toolUseId] = ['msg', 'req', 'toolu'].map(
      (it) => `${it}_01${random.hex(22)}`,
    );
    const blocks = [
      {
        type: 'thinking',
        thinking: random.text(random.longTailed(300, 1)),
        signature: random.base64(600),
      },
      { type: 'text', text: random.text(random.longTailed(150, 1)) },
      {
        type: 'tool_use',
        id: toolUseId,
        name: 'Bash',
        input: { command: random.text(random.longTailed(150, 1.3)) },
      },
    ].slice(random.below(3));
    for (const [apiBlockIndex, block] of blocks.entries()) {
      const message = {
        model,
        id,
        type: 'message',
        role: 'assistant',
        content: [block],
        stop_reason: 'tool_use',
        stop_sequence: null,
        usage,
        stop_details: null,
      };
      say({
        message,
        apiBlockIndex,
        requestId,
        requestRef,
        requestedModel: model,
        type: 'assistant',
      });
    }

    const stdout = random.toolOutput();
    prompt([{ tool_use_id: toolUseId, type: 'tool_result', content: stdout }], {
      toolUseResult: { stdout, stderr: '', interrupted: false },
    });
    if (random.below(4) === 0)
      say({ attachment: { type: 'reminder', text: random.text(400) }, type: 'attachment' });
    if (random.below(8) === 0) prompt(random.text(200));
  } while (file.bytes < bytes);
  file.add({ type: 'cost-state', sessionId, totalCostUSD: 0, modelUsage: { [model]: sum } });
  file.close();
}
