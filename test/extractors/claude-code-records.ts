export const MODEL = 'claude-sonnet-4-5';
export const USAGE = {
  input_tokens: 10,
  cache_read_input_tokens: 100,
  cache_creation_input_tokens: 20,
  output_tokens: 5,
};
/** 10 + 100 + 20 + 5 */
export const CALL = 135;

export const sum = (calls: number, more = {}) => ({
  inputTokens: 10 * calls,
  cacheReadInputTokens: 100 * calls,
  cacheCreationInputTokens: 20 * calls,
  outputTokens: 5 * calls,
  ...more,
});
