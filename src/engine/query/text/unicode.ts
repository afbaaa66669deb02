// Sets of characters from the Unicode Character Database 8.0, which MongoDB's text indexes use, as hexadecimal ranges.
// They decide stored keys, so they are spelled out: the runtime's own properties change with each release of Unicode.

const characterClass = (ranges: string): string => ranges.replace(/[0-9a-f]+/g, '\\u{$&}').replace(/\s/g, '');

function codePoints(ranges: string): ReadonlySet<number> {
  const members = new Set<number>();
  for (const range of ranges.trim().split(/\s+/)) {
    const [first, last = first] = range.split('-').map((digits) => Number.parseInt(digits, 16)) as [number, number?];
    for (let member = first; member <= last; member++) members.add(member);
  }
  return members;
}

/** The properties Dash, Hyphen, Pattern_Syntax, Quotation_Mark, Terminal_Punctuation and White_Space. */
export const DELIMITERS = codePoints(`
  9-d 20-2f 3a-40 5b-5e 60 7b-7e 85 a0-a7 a9 ab-ae b0-b1 b6 bb bf d7 f7 37e 387 589-58a 5be 5c3 60c 61b 61f 6d4
  700-70a 70c 7f8-7f9 830-83e 85e 964-965 e5a-e5b f08 f0d-f12 104a-104b 1361-1368 1400 166d-166e 1680 16eb-16ed
  1735-1736 17d4-17d6 17da 1802-1806 1808-1809 1944-1945 1aa8-1aab 1b5a-1b5b 1b5d-1b5f 1c3b-1c3f 1c7e-1c7f 2000-200a
  2010-2029 202f-203e 2041-2053 2055-205f 207b 208b 2190-245f 2500-2775 2794-2bff 2e00-2e7f 3000-3003 3008-3020 3030
  30a0 30fb a4fe-a4ff a60d-a60f a6f3-a6f7 a876-a877 a8ce-a8cf a92f a9c7-a9c9 aa5d-aa5f aadf aaf0-aaf1 abeb fd3e-fd3f
  fe31-fe32 fe41-fe46 fe50-fe52 fe54-fe58 fe63 ff01-ff02 ff07 ff0c-ff0e ff1a-ff1b ff1f ff61-ff65 1039f 103d0 10857
  1091f 10a56-10a57 10af0-10af5 10b3a-10b3f 10b99-10b9c 11047-1104d 110be-110c1 11141-11143 111c5-111c6 111cd
  111de-111df 11238-1123c 112a9 115c2-115c5 115c9-115d7 11641-11642 1173c-1173e 12470-12474 16a6e-16a6f 16af5
  16b37-16b39 16b44 1bc9f 1da87-1da8a`);

/** The property Diacritic. */
export const DIACRITICS = characterClass(`
  5e 60 a8 af b4 b7-b8 2b0-34e 350-357 35d-362 374-375 37a 384-385 483-487 559 591-5a1 5a3-5bd 5bf 5c1-5c2 5c4 64b-652
  657-658 6df-6e0 6e5-6e6 6ea-6ec 730-74a 7a6-7b0 7eb-7f5 818-819 8e3-8fe 93c 94d 951-954 971 9bc 9cd a3c a4d abc acd
  b3c b4d bcd c4d cbc ccd d4d dca e47-e4c e4e ec8-ecc f18-f19 f35 f37 f39 f3e-f3f f82-f84 f86-f87 fc6 1037 1039-103a
  1087-108d 108f 109a-109b 17c9-17d3 17dd 1939-193b 1a75-1a7c 1a7f 1ab0-1abd 1b34 1b44 1b6b-1b73 1baa-1bab 1c36-1c37
  1c78-1c7d 1cd0-1ce8 1ced 1cf4 1cf8-1cf9 1d2c-1d6a 1dc4-1dcf 1df5 1dfd-1dff 1fbd 1fbf-1fc1 1fcd-1fcf 1fdd-1fdf
  1fed-1fef 1ffd-1ffe 2cef-2cf1 2e2f 302a-302f 3099-309c 30fc a66f a67c-a67d a67f a69c-a69d a6f0-a6f1 a717-a721 a788
  a7f8-a7f9 a8c4 a8e0-a8f1 a92b-a92e a953 a9b3 a9c0 a9e5 aa7b-aa7d aabf-aac2 aaf6 ab5b-ab5f abec-abed fb1e fe20-fe2f
  ff3e ff40 ff70 ff9e-ff9f ffe3 102e0 10ae5-10ae6 110b9-110ba 11133-11134 11173 111c0 111ca-111cc 11235-11236
  112e9-112ea 1133c 1134d 11366-1136c 11370-11374 114c2-114c3 115bf-115c0 1163f 116b6-116b7 1172b 16af0-16af4
  16f8f-16f9f 1d167-1d169 1d16d-1d172 1d17b-1d182 1d185-1d18b 1d1aa-1d1ad 1e8d0-1e8d6`);

/** The characters whose canonical decomposition has a diacritic. */
export const ACCENTED = characterClass(`
  c0-c5 c7-cf d1-d6 d9-dd e0-e5 e7-ef f1-f6 f9-fd ff-10f 112-125 128-130 134-137 139-13e 143-148 14c-151 154-165
  168-17e 1a0-1a1 1af-1b0 1cd-1dc 1de-1e3 1e6-1f0 1f4-1f5 1f8-21b 21e-21f 226-233 386-38a 38c 38e-390 3aa-3b0 3ca-3ce
  3d3-3d4 400-401 403 407 40c-40e 419 439 450-451 453 457 45c-45e 476-477 4c1-4c2 4d0-4d3 4d6-4d7 4da-4df 4e2-4e7
  4ea-4f5 4f8-4f9 929 931 934 958-95f 9dc-9dd 9df a33 a36 a59-a5b a5e b5c-b5d dda ddd 1e00-1e99 1e9b 1ea0-1ef9
  1f00-1f15 1f18-1f1d 1f20-1f45 1f48-1f4d 1f50-1f57 1f59 1f5b 1f5d 1f5f-1f7d 1f80-1fb4 1fb6-1fbc 1fc2-1fc4 1fc6-1fcc
  1fd0-1fd3 1fd6-1fdb 1fe0-1fec 1ff2-1ff4 1ff6-1ffc 212b 219a-219b 21ae 21cd-21cf 2204 2209 220c 2224 2226 2241 2244
  2247 2249 2260 2262 226d-2271 2274-2275 2278-2279 2280-2281 2284-2285 2288-2289 22ac-22af 22e0-22e3 22ea-22ed 2adc
  304c 304e 3050 3052 3054 3056 3058 305a 305c 305e 3060 3062 3065 3067 3069 3070-3071 3073-3074 3076-3077 3079-307a
  307c-307d 3094 309e 30ac 30ae 30b0 30b2 30b4 30b6 30b8 30ba 30bc 30be 30c0 30c2 30c5 30c7 30c9 30d0-30d1 30d3-30d4
  30d6-30d7 30d9-30da 30dc-30dd 30f4 30f7-30fa 30fe fb1d fb1f fb2a-fb36 fb38-fb3c fb3e fb40-fb41 fb43-fb44 fb46-fb4e
  1109a 1109c 110ab 1d160-1d164 1d1bd-1d1c0`);

/** The characters that have a simple case folding, and the small letters that lie between them. */
export const CASED = characterClass(`
  41-5a b5 c0-de 100-12e 132-136 139-147 14a-18b 18e-198 19c-1a9 1ac-1b8 1bc 1c4-1db 1de-1ee 1f1-232 23a-23e 241-24e
  345 370-372 376 37f 386-38a 38c 38e-3a1 3a3-3ab 3c2 3cf-3d1 3d5-3f1 3f4-3fa 3fd-42f 460-480 48a-4cd 4d0-52e 531-556
  10a0-10c5 10c7 10cd 13f8-13fd 1e00-1e94 1e9b 1e9e-1efe 1f08-1f0f 1f18-1f1d 1f28-1f2f 1f38-1f3f 1f48-1f4d 1f59 1f5b
  1f5d 1f5f 1f68-1f6f 1f88-1f8f 1f98-1f9f 1fa8-1faf 1fb8-1fbe 1fc8-1fcc 1fd8-1fdb 1fe8-1fec 1ff8-1ffc 2126 212a-212b
  2132 2160-216f 2183 24b6-24cf 2c00-2c2e 2c60-2c64 2c67-2c72 2c75 2c7e-2ce2 2ceb-2ced 2cf2 a640-a66c a680-a69a
  a722-a72e a732-a76e a779-a786 a78b-a78d a790-a792 a796-a7ad a7b0-a7b6 ab70-abbf ff21-ff3a 10400-10427 10c80-10cb2
  118a0-118bf`);
