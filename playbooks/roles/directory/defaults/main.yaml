directory_suffix: "dc={{ domain.split('.') | join(',dc=') }}"
directory_people:
  - {uid: jane, given: Jane, family: Doe}
  - {uid: john, given: John, family: Doe}
