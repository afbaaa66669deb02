/** Text of a user's that no terminal obeys. Logs and metrics escape quotes and line breaks, but not all that one would. */
export const inert = (text: string): string => text.replace(/[%\p{Cc}\p{Bidi_Control}]/gu, encodeURIComponent);
