/** One logical call in each provider's shape: 1,000 in, 600 of it cached; 200 out, 50 of it reasoning. */
export const ONE_CALL = {
  input_tokens: 1000,
  cached_input_tokens: 600,
  output_tokens: 200,
  total_tokens: 1200,
};

export const chat = (usage: object = {}, more: object = {}) => ({
  id: 'chatcmpl-1',
  object: 'chat.completion',
  model: 'gpt-5',
  choices: [{ message: { content: 'Hi.' }, finish_reason: 'stop' }],
  usage: {
    prompt_tokens: 1000,
    prompt_tokens_details: { cached_tokens: 600 },
    completion_tokens: 200,
    completion_tokens_details: { reasoning_tokens: 50 },
    total_tokens: 1200,
    ...usage,
  },
  ...more,
});

export const responses = (more: object = {}) => ({
  id: 'resp_1',
  object: 'response',
  status: 'completed',
  model: 'gpt-5',
  output: [],
  usage: {
    input_tokens: 1000,
    input_tokens_details: { cached_tokens: 600, cache_write_tokens: 100 },
    output_tokens: 200,
    output_tokens_details: { reasoning_tokens: 50 },
    total_tokens: 1200,
  },
  ...more,
});

export const anthropic = (usage: object = {}, more: object = {}) => ({
  id: 'msg_1',
  type: 'message',
  model: 'claude-sonnet-4-5',
  content: [],
  stop_reason: 'end_turn',
  usage: {
    input_tokens: 300,
    cache_read_input_tokens: 600,
    cache_creation_input_tokens: 100,
    output_tokens: 200,
    output_tokens_details: { thinking_tokens: 50 },
    ...usage,
  },
  ...more,
});

export const gemini = (usage: object = {}, more: object = {}) => ({
  candidates: [{ content: { parts: [] }, finishReason: 'STOP' }],
  usageMetadata: {
    promptTokenCount: 900,
    toolUsePromptTokenCount: 100,
    cachedContentTokenCount: 600,
    candidatesTokenCount: 150,
    thoughtsTokenCount: 50,
    totalTokenCount: 1200,
    ...usage,
  },
  modelVersion: 'gemini-2.5-pro',
  responseId: 'g1',
  ...more,
});

export const bedrock = (usage: object = {}) => ({
  stopReason: 'end_turn',
  usage: {
    inputTokens: 300,
    cacheReadInputTokens: 600,
    cacheWriteInputTokens: 100,
    outputTokens: 200,
    totalTokens: 1200,
    ...usage,
  },
});

export const oci = () => ({
  modelId: 'meta.llama-3.3-70b-instruct',
  modelVersion: '1.0',
  chatResponse: {
    usage: {
      promptTokens: 1000,
      promptTokensDetails: { cachedTokens: 600 },
      completionTokens: 200,
    },
  },
});

export const anthropicEvents = (id = 'msg_1') => [
  { type: 'message_start', message: anthropic({ output_tokens: 1 }, { id, stop_reason: null }) },
  { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Hi.' } },
  {
    type: 'message_delta',
    delta: { stop_reason: 'end_turn' },
    usage: { input_tokens: null, output_tokens: 200 },
  },
  { type: 'message_stop' },
];

export const chatChunks = (usage: object = {}) => {
  const chunk = { id: 'chatcmpl-1', object: 'chat.completion.chunk', model: 'gpt-5' };
  return [
    { ...chunk, choices: [{ delta: { content: 'Hi.' } }] },
    { ...chunk, choices: [{ delta: {}, finish_reason: 'stop' }] },
    { ...chunk, choices: [], usage: chat(usage).usage },
  ];
};
