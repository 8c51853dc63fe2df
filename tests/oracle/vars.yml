word: hello
number: 7
ratio: 2.5
nothing: null
ports: [80, 443, 22]
names: [bob, Alice, carol, alice]
nested: [1, [2, [3, null]], 4]
conf: {b: 1, a: {x: 1, y: [1, 2]}, c: text}
users:
  - {name: ann, uid: 3, admin: true, keys: [k1, k2], site: {city: Oslo}}
  - {name: ben, uid: 1, keys: [], site: {city: bern}}
  - {name: cy, uid: 2, admin: false, keys: [k3], site: {city: oslo}}
lazy: {own: "{{ word }}!", sibling: "{{ lazy.own }}?", broken: "{{ missing }}"}
indirect: "{{ missing.deep }}"
prose: The quick brown fox jumps over the lazy dog and keeps running through the forest until the night falls on it
lines: "one\n\n  two\nthree\n"
odd: ["", "yes", "1.0", "a: b", "- x", "#c", "it's", "é", "a\tb", "null", "2020-01-02", "1:30", "x,y", " pad", "a\nb", "*", "0o7", "1e3"]
