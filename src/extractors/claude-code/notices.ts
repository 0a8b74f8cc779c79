/** The openings of the user lines that Claude Code writes itself when work is lost. */
export const INTERRUPTED = '[Request interrupted';
export const TOOL_DECLINED = '[Request interrupted by user for tool use]';
export const CUT_OFF = 'Your response above was cut off';
export const MODEL_COMMAND = '<command-name>/model</command-name>';
