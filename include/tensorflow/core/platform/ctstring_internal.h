// TF_TString, the 24-byte element of a string tensor. Its heap memory belongs to malloc and free.
#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "ferroflow supports only little-endian machines"
#endif

#define TF_TSTRING_LITTLE_ENDIAN 1
#define TF_le32toh(x) (x)

static inline uint32_t TF_swap32(uint32_t x) {
  return x >> 24 | (x >> 8 & 0xff00) | (x & 0xff00) << 8 | x << 24;
}

static inline size_t TF_align16(size_t size) { return (size + 15) / 16 * 16; }
static inline size_t TF_min(size_t a, size_t b) { return b < a ? b : a; }
static inline size_t TF_max(size_t a, size_t b) { return b < a ? a : b; }

// Every form starts with its length shifted left by two bits; those two bits hold the form.
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,   // The bytes are in the cell.
  TF_TSTR_LARGE = 1,   // The cell owns a heap block.
  TF_TSTR_OFFSET = 2,  // The bytes are at a distance from the cell, which does not own them.
  TF_TSTR_VIEW = 3,    // The cell points at bytes that it does not own.
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

typedef struct TF_TString_Large {
  size_t size;
  size_t cap;  // The block has one more byte, for a terminating zero.
  char* ptr;
} TF_TString_Large;

typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

typedef struct TF_TString_View {
  size_t size;
  const char* ptr;
} TF_TString_View;

typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

// Every form but the small one.
typedef union TF_TString_Union {
  TF_TString_Large large;
  TF_TString_Offset offset;
  TF_TString_View view;
  TF_TString_Raw raw;
} TF_TString_Union;

typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

// From a length to the word that a cell starts with, and back.
static inline size_t TF_TString_ToInternalSizeT(size_t size, TF_TString_Type form) {
  return size << 2 | form;
}

static inline size_t TF_TString_ToActualSizeT(size_t word) { return word >> 2; }

// Makes uninitialised memory an empty string. Every other function needs an initialised cell.
static inline void TF_TString_Init(TF_TString* s) { memset(s, 0, sizeof *s); }

static inline TF_TString_Type TF_TString_GetType(const TF_TString* s) {
  return (TF_TString_Type)(s->u.raw.raw[0] & TF_TSTR_TYPE_MASK);
}

// Frees the heap block, if the cell owns one, and then leaves the cell empty.
static inline void TF_TString_Dealloc(TF_TString* s) {
  if (TF_TString_GetType(s) != TF_TSTR_LARGE) return;
  free(s->u.large.ptr);
  TF_TString_Init(s);
}

static inline size_t TF_TString_GetSize(const TF_TString* s) {
  const TF_TString_Type form = TF_TString_GetType(s);
  return TF_TString_ToActualSizeT(form == TF_TSTR_SMALL    ? s->u.smll.size
                                  : form == TF_TSTR_OFFSET ? s->u.offset.size
                                                           : s->u.large.size);
}

// How many bytes fit without allocating; 0 for the forms that own nothing.
static inline size_t TF_TString_GetCapacity(const TF_TString* s) {
  const TF_TString_Type form = TF_TString_GetType(s);
  return form == TF_TSTR_SMALL   ? (size_t)TF_TString_SmallCapacity
         : form == TF_TSTR_LARGE ? s->u.large.cap
                                 : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* s) {
  const TF_TString_Type form = TF_TString_GetType(s);
  if (form == TF_TSTR_SMALL) return s->u.smll.str;
  if (form == TF_TSTR_OFFSET) return (const char*)s + s->u.offset.offset;
  return form == TF_TSTR_LARGE ? s->u.large.ptr : s->u.view.ptr;
}

// Builds in `fresh` an owning string of `size` bytes, with room for `room` (at least `size`), that
// starts with as much of `s` as fits. Returns its bytes, or NULL when memory runs out.
static inline char* FF_TString_Rebuild(TF_TString* fresh, const TF_TString* s, size_t size,
                                       size_t room) {
  const size_t kept = TF_min(TF_TString_GetSize(s), size);
  char* bytes = fresh->u.smll.str;
  TF_TString_Init(fresh);
  if (room <= TF_TString_SmallCapacity) {
    fresh->u.smll.size = (uint8_t)(size << 2);
  } else {
    if (room > (SIZE_MAX >> 2) || !(bytes = (char*)malloc((room | 15) + 1))) return NULL;
    fresh->u.large.size = TF_TString_ToInternalSizeT(size, TF_TSTR_LARGE);
    fresh->u.large.cap = room | 15;
    fresh->u.large.ptr = bytes;
  }
  if (kept) memcpy(bytes, TF_TString_GetDataPointer(s), kept);
  bytes[size] = 0;
  return bytes;
}

// Makes `s` refer to bytes that the caller keeps alive.
static inline void TF_TString_AssignView(TF_TString* s, const char* bytes, size_t size) {
  TF_TString_Dealloc(s);
  s->u.view.size = TF_TString_ToInternalSizeT(size, TF_TSTR_VIEW);
  s->u.view.ptr = bytes;
}

// Hands the contents of `from` to `to`. If that includes a heap block, `from` becomes empty.
static inline void TF_TString_Move(TF_TString* to, TF_TString* from) {
  if (to == from) return;
  if (TF_TString_GetType(from) == TF_TSTR_OFFSET) {
    TF_TString_AssignView(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
    return;
  }
  TF_TString_Dealloc(to);
  *to = *from;
  if (TF_TString_GetType(from) == TF_TSTR_LARGE) TF_TString_Init(from);
}

// Sets the length, keeping the bytes that fit. Returns the bytes, or NULL, with `s` unchanged, when
// memory runs out.
static inline char* TF_TString_ResizeUninitialized(TF_TString* s, size_t size) {
  TF_TString fresh;
  if (TF_TString_GetType(s) == TF_TSTR_LARGE && size > TF_TString_SmallCapacity &&
      size <= s->u.large.cap) {
    s->u.large.size = TF_TString_ToInternalSizeT(size, TF_TSTR_LARGE);
    s->u.large.ptr[size] = 0;
    return s->u.large.ptr;
  }
  if (!FF_TString_Rebuild(&fresh, s, size, size)) return NULL;
  TF_TString_Move(s, &fresh);
  return size <= TF_TString_SmallCapacity ? s->u.smll.str : s->u.large.ptr;
}

// As TF_TString_ResizeUninitialized, with added bytes set to `fill`.
static inline char* TF_TString_Resize(TF_TString* s, size_t size, char fill) {
  const size_t old_size = TF_TString_GetSize(s);
  char* bytes = TF_TString_ResizeUninitialized(s, size);
  if (bytes && size > old_size) memset(bytes + old_size, fill, size - old_size);
  return bytes;
}

// The bytes, for writing. A cell that does not own them copies them first.
static inline char* TF_TString_GetMutableDataPointer(TF_TString* s) {
  if (TF_TString_GetType(s) == TF_TSTR_LARGE) return s->u.large.ptr;
  return TF_TString_ResizeUninitialized(s, TF_TString_GetSize(s));
}

// Makes room for `room` bytes without changing the contents.
static inline void TF_TString_Reserve(TF_TString* s, size_t room) {
  const size_t size = TF_TString_GetSize(s);
  TF_TString fresh;
  if (room <= TF_TString_SmallCapacity || room <= TF_TString_GetCapacity(s)) return;
  if (FF_TString_Rebuild(&fresh, s, size, TF_max(room, size))) TF_TString_Move(s, &fresh);
}

// As TF_TString_Reserve, but growth at least doubles the room, so that repeated appends take linear
// time.
static inline void TF_TString_ReserveAmortized(TF_TString* s, size_t room) {
  const size_t capacity = TF_TString_GetCapacity(s);
  if (room > capacity) TF_TString_Reserve(s, room / 2 < capacity ? 2 * capacity : room);
}

// Appends bytes that lie outside `s`.
static inline void TF_TString_AppendN(TF_TString* s, const char* bytes, size_t size) {
  const size_t old_size = TF_TString_GetSize(s);
  char* all;
  if (size == 0 || size > SIZE_MAX - old_size) return;
  TF_TString_ReserveAmortized(s, old_size + size);
  if ((all = TF_TString_ResizeUninitialized(s, old_size + size)))
    memcpy(all + old_size, bytes, size);
}

static inline void TF_TString_Append(TF_TString* s, const TF_TString* tail) {
  TF_TString_AppendN(s, TF_TString_GetDataPointer(tail), TF_TString_GetSize(tail));
}

// Makes `s` own a copy of bytes that lie outside it.
static inline void TF_TString_Copy(TF_TString* s, const char* bytes, size_t size) {
  char* own = TF_TString_ResizeUninitialized(s, size);
  if (own && size) memcpy(own, bytes, size);
}

// Copies the bytes that `from` owns; bytes that it only refers to are shared.
static inline void TF_TString_Assign(TF_TString* to, const TF_TString* from) {
  const TF_TString_Type form = TF_TString_GetType(from);
  if (to == from) return;
  if (form == TF_TSTR_SMALL || form == TF_TSTR_LARGE) {
    TF_TString_Copy(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
  } else {
    TF_TString_AssignView(to, TF_TString_GetDataPointer(from), TF_TString_GetSize(from));
  }
}

#endif  // TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
