// Prints what ICU knows about collation, one JSON object to a line, for make-tables.js. JavaScript's Intl can compare
// strings but cannot show their weights, which is why this part is in C++.
#include <unicode/coleitr.h>
#include <unicode/normalizer2.h>
#include <unicode/tblcoll.h>
#include <unicode/uchar.h>
#include <unicode/ucol.h>
#include <unicode/usetiter.h>

#include <iostream>
#include <map>
#include <memory>
#include <utility>
#include <vector>

using namespace icu;
using Numbers = std::vector<uint32_t>;

UErrorCode status = U_ZERO_ERROR;

std::ostream &operator<<(std::ostream &out, const Numbers &numbers) {
  out << '[';
  for (size_t at = 0; at < numbers.size(); at++) out << (at > 0 ? "," : "") << numbers[at];
  return out << ']';
}

Numbers codePointsOf(const UnicodeString &text) {
  Numbers all;
  for (int32_t at = 0; at < text.length(); at = text.moveIndex32(at, 1)) all.push_back(text.char32At(at));
  return all;
}

std::unique_ptr<RuleBasedCollator> open(const std::string &name) {
  auto *collator = Collator::createInstance(Locale(name.c_str()), status);
  return std::unique_ptr<RuleBasedCollator>(static_cast<RuleBasedCollator *>(collator));
}

/** Two numbers for each collation element: its primary weight, and its other weights. ICU hands them out in halves. */
Numbers elementsOf(const RuleBasedCollator &collator, const UnicodeString &text, int32_t start) {
  std::unique_ptr<CollationElementIterator> iterator(collator.createCollationElementIterator(text));
  Numbers elements;
  for (uint32_t half; (half = iterator->next(status)) != uint32_t(CollationElementIterator::NULLORDER);) {
    if (iterator->getOffset() <= start) continue;
    if ((half & 0xc0) != 0xc0) {
      elements.insert(elements.end(), {half & 0xffff0000, (half & 0xff00) << 16 | (half & 0xff) << 8});
    } else {
      elements.end()[-2] |= half >> 16;
      elements.end()[-1] |= (half & 0xff00) << 8 | (half & 0x3f);
    }
  }
  return elements;
}

/** Where the last mapping that applies to the text begins. */
int32_t lastStartIn(const RuleBasedCollator &collator, const UnicodeString &text) {
  std::unique_ptr<CollationElementIterator> iterator(collator.createCollationElementIterator(text));
  int32_t start = 0;
  while (iterator->next(status) != CollationElementIterator::NULLORDER && iterator->getOffset() < text.length()) {
    start = iterator->getOffset();
  }
  return start;
}

/** The sort key shows what the elements leave out: the order of scripts, and quaternary weights. */
void printMapping(const RuleBasedCollator &collator, const UnicodeString &text, int32_t start) {
  uint8_t key[512];
  int32_t keyLength = collator.getSortKey(text, key, sizeof key);
  std::cout << R"({"kind":"mapping","prefix":)" << codePointsOf(text.tempSubString(0, start))
            << R"(,"text":)" << codePointsOf(text.tempSubString(start))
            << R"(,"elements":)" << elementsOf(collator, text, start)
            << R"(,"key":)" << Numbers(key, key + keyLength - 1) << "}\n";
}

void printTable(const std::string &name, const UnicodeSet &assigned) {
  auto collator = open(name);
  auto is = [&](UColAttribute attribute, UColAttributeValue value) {
    return collator->getAttribute(attribute, status) == value;
  };
  std::cout << std::boolalpha << R"({"kind":"table","name":")" << name
            << R"(","isUpperFirst":)" << is(UCOL_CASE_FIRST, UCOL_UPPER_FIRST)
            << R"(,"isShifted":)" << is(UCOL_ALTERNATE_HANDLING, UCOL_SHIFTED)
            << R"(,"isBackwards":)" << is(UCOL_FRENCH_COLLATION, UCOL_ON)
            << R"(,"normalizes":)" << is(UCOL_NORMALIZATION_MODE, UCOL_ON)
            << R"(,"lastSpace":)" << collator->setMaxVariable(UCOL_REORDER_CODE_SPACE, status).getVariableTop(status)
            << R"(,"lastPunctuation":)"
            << collator->setMaxVariable(UCOL_REORDER_CODE_PUNCTUATION, status).getVariableTop(status) << "}\n";
  collator->setAttribute(UCOL_NORMALIZATION_MODE, UCOL_OFF, status);
  collator->setAttribute(UCOL_ALTERNATE_HANDLING, UCOL_NON_IGNORABLE, status);
  collator->setAttribute(UCOL_STRENGTH, UCOL_QUATERNARY, status);

  UnicodeSet contractions, withPrefixes;
  ucol_getContractionsAndExpansions(collator->toUCollator(), contractions.toUSet(), nullptr, false, &status);
  ucol_getContractionsAndExpansions(collator->toUCollator(), withPrefixes.toUSet(), nullptr, true, &status);
  UnicodeSet characters(assigned);
  if (name != "root") {
    // The rest are as in the root table. Hangul syllables take their weights from their letters.
    std::unique_ptr<UnicodeSet> tailored(collator->getTailoredSet(status));
    characters.clear();
    for (UnicodeSetIterator each(tailored->addAll(withPrefixes)); each.next();) characters.addAll(each.getString());
    if (characters.containsSome(0x1100, 0x11ff)) characters.add(0xac00, 0xd7a3);
  }
  for (UnicodeSetIterator each(characters.addAll(contractions)); each.next();) {
    printMapping(*collator, each.getString(), 0);
  }
  for (UnicodeSetIterator each(withPrefixes.removeAll(contractions)); each.next();) {
    printMapping(*collator, each.getString(), lastStartIn(*collator, each.getString()));
  }
}

void printCharacter(UChar32 character) {
  UnicodeString decomposition;
  Normalizer2::getNFDInstance(status)->getDecomposition(character, decomposition);
  std::cout << R"({"kind":"character","codePoint":)" << character
            << R"(,"combiningClass":)" << int(u_getCombiningClass(character))
            << R"(,"digit":)" << u_charDigitValue(character)
            << R"(,"decomposition":)" << codePointsOf(decomposition) << "}\n";
}

/** Every locale that ICU has, and every old or three-letter name of their languages. */
std::map<std::string, std::string> localesByName() {
  std::map<std::string, std::string> locales;
  for (auto type : {ULOC_AVAILABLE_DEFAULT, ULOC_AVAILABLE_ONLY_LEGACY_ALIASES}) {
    LocalUEnumerationPointer names(uloc_openAvailableByType(type, &status));
    while (const char *name = uenum_next(names.getAlias(), nullptr, &status)) locales[name] = name;
  }
  for (int number = 0; number < 26 * 26 * 27; number++) {
    std::string name = {char('a' + number % 26), char('a' + number / 26 % 26), char('a' + number / 26 / 26)};
    if (name.back() > 'z') name.pop_back();
    std::string canonical = Locale::createCanonical(name.c_str()).getName();
    if (locales.count(canonical)) locales[name] = canonical;
  }
  return locales;
}

int main() {
  Locale::setDefault(Locale::getRoot(), status);
  UnicodeSet assigned(u"[[^[:Cn:][:Co:][:Cs:]][\\uFDD0\\uFDD1\\uFFFE\\uFFFF]]", status);
  std::cout << R"({"kind":"release","icu":")" << U_ICU_VERSION << R"(","unicode":")" << U_UNICODE_VERSION << "\"}\n";
  for (UnicodeSetIterator each(assigned); each.next();) printCharacter(each.getCodepoint());
  printTable("root", assigned);

  std::map<std::string, bool> isPrinted = {{"root", true}};
  for (const auto &[name, locale] : localesByName()) {
    std::vector<std::string> suffixes = {""};
    LocalUEnumerationPointer variants(ucol_getKeywordValuesForLocale("collation", locale.c_str(), false, &status));
    while (const char *variant = uenum_next(variants.getAlias(), nullptr, &status)) {
      suffixes.push_back(std::string("@collation=") + variant);
    }
    for (const auto &suffix : suffixes) {
      auto collator = open(locale + suffix);
      std::string table = ucol_getLocaleByType(collator->toUCollator(), ULOC_ACTUAL_LOCALE, &status);
      if (table.empty() || table[0] == '@') table = "root" + table;
      std::cout << R"({"kind":"locale","name":")" << name << suffix << R"(","table":")" << table << "\"}\n";
      if (!std::exchange(isPrinted[table], true)) printTable(table, assigned);
    }
  }
  if (U_FAILURE(status)) std::cerr << u_errorName(status) << '\n';
  return U_FAILURE(status);
}
