/** The differences that the manual states. Each quotes its page, and a test checks the quotation. */
export const ALLOWANCES = [];
