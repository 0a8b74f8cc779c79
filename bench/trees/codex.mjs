/** Rollouts in the line shapes of Codex 0.177. */
const MODELS = ['gpt-5.5', 'gpt-5.2-codex', 'gpt-5'];
const FIELDS = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
  'reasoning_output_tokens',
  'total_tokens',
];
const RATE_LIMITS = {
  limit_id: 'codex',
  limit_name: null,
  primary: { used_percent: 1, window_minutes: 300, resets_at: null },
  secondary: null,
  credits: null,
  plan_type: null,
};

export function codexSession(random, { bytes, start, write, bill }) {
  let [time, ordinal, sequence] = [start, 0, 0];
  const newId = () => {
    const clock = time.toString(16).padStart(12, '0');
    return `${clock.slice(0, 8)}-${clock.slice(8)}${random.uuid().slice(13)}`;
  };
  const threadId = newId();
  const began = new Date(start).toISOString();
  const name = `rollout-${began.slice(0, 19).replaceAll(':', '-')}-${threadId}.jsonl`;
  const file = write(`sessions/${began.slice(0, 10).replaceAll('-', '/')}/${name}`);
  const model = random.pick(MODELS);
  const cwd = `/home/dev/project-${random.below(20)}`;
  const total = Object.fromEntries(FIELDS.map((field) => [field, 0]));
  const log = (type, payload, metadata) => {
    const timestamp = new Date((time += random.below(1000))).toISOString();
    file.add({ timestamp, ordinal: ordinal++, type, payload, metadata });
  };

  log('session_meta', {
    id: threadId,
    timestamp: began,
    cwd,
    originator: 'codex_exec',
    cli_version: '0.177.4',
    source: 'exec',
    model_provider: 'gateway',
    base_instructions: { text: random.text(16_000) },
  });
  do {
    const ids = { thread_id: threadId, turn_id: newId() };
    const item = (payload) =>
      log(
        'response_item',
        { ...payload, internal_chat_message_metadata_passthrough: { turn_id: ids.turn_id } },
        { history_sequence: ordinal, sampled_through_sequence: sequence, client_authored: false },
      );
    const completed = (done) =>
      log('event_msg', {
        type: 'item_completed',
        ...ids,
        item: done,
        started_at_ms: time,
        completed_at_ms: time,
      });
    const message = (role, type, text) =>
      item({ type: 'message', id: `msg_${random.hex(24)}`, role, content: [{ type, text }] });
    log('event_msg', { type: 'task_started', turn_id: ids.turn_id, model_context_window: 258400 });
    log('turn_context', {
      turn_id: ids.turn_id,
      cwd,
      approval_policy: 'never',
      model,
      summary: 'none',
    });
    message('user', 'input_text', random.text(300));

    for (let steps = 1 + random.below(16); steps > 0; steps--) {
      if (file.bytes > bytes) steps = 1;
      sequence = ordinal;
      const [input, output] = [1000 + random.below(150_000), 100 + random.below(1500)];
      const counts = [input, random.below(input), 0, output, random.below(output), input + output];
      const usage = Object.fromEntries(FIELDS.map((field, index) => [field, counts[index]]));
      for (const field of FIELDS) total[field] += usage[field];
      bill(input, output);

      const [callId, command] = [
        `call_${random.hex(24)}`,
        random.text(random.longTailed(150, 1.3)),
      ];
      if (random.below(2) === 0) {
        item({
          type: 'reasoning',
          id: `rs_${random.hex(24)}`,
          summary: [],
          content: null,
          encrypted_content: random.base64(random.longTailed(1200, 0.7)),
        });
      }
      if (steps === 1) message('assistant', 'output_text', random.text(600));
      else
        item({
          type: 'function_call',
          id: `fc_${random.hex(24)}`,
          name: 'exec_command',
          arguments: JSON.stringify({ cmd: command }),
          call_id: callId,
        });
      log('token_usage_record', {
        ...ids,
        session_id: threadId,
        root_turn_id: ids.turn_id,
        response_id: `resp_${random.hex(24)}`,
        model,
        usage,
        turn_token_usage: total,
        thread_token_usage: total,
      });
      if (steps > 1) {
        const stdout = random.toolOutput();
        completed({
          type: 'CommandExecution',
          id: callId,
          command: ['/bin/bash', '-lc', command],
          status: 'completed',
          aggregated_output: stdout,
          exit_code: 0,
        });
        item({
          type: 'function_call_output',
          id: `fco_${newId()}`,
          call_id: callId,
          output: stdout,
        });
      }
      const info = {
        total_token_usage: total,
        last_token_usage: usage,
        model_context_window: 258400,
      };
      log('event_msg', { type: 'token_count', info, rate_limits: RATE_LIMITS });
    }
    log('event_msg', { type: 'task_complete', turn_id: ids.turn_id, last_agent_message: null });
  } while (file.bytes < bytes);
  file.close();
}
