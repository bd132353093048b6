command: show web
environment:
  XDG_CONFIG_HOME: config
files:
  nodes/web.yml: |
    parameters:
        db_password: ENC[AES256_GCM,data:uJs1/0cd9g==,iv:/htEFzY1vYJnz0dz+grR7MmHiW1z7IM/1vwTH7QsmpM=,tag:DQBfDFuyIXbjymYeMPwH8w==,type:str]
    sops:
        age:
            - enc: |
                -----BEGIN AGE ENCRYPTED FILE-----
                YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBJQmk3S2ljTVR1U3ZDMzE0
                U3U3bUErL0Z5MlhFNWVUYzZrdmUrZFVVOW1FCkdQWDRFdVZwQ0tuVXpUMktZSkZT
                TW42ZXZVaTd2QkpoeXVTb1ljbW8vSEkKLS0tIDB6UEFSR1RoODZGWEsxNVBDZlR5
                N2QybWlJWmVJWUp5bitsaVpvd0lkM3cKeQ+UAA6OKPv3UT9oQ1MqB4NB34eXZlyF
                6AFTBkp7ChFFBnVe9fn+JJtpbeej8+uySI3ZqOr7mk+49Zo0GxGbpA==
                -----END AGE ENCRYPTED FILE-----
              recipient: age1gvydg2u4jjvt79trq43c4wrvkmnykw3n46sytcj5zhg3hyajfghq47x4jc
        lastmodified: "2027-01-07T17:55:13Z"
        mac: ENC[AES256_GCM,data:OwRh+uIivsyaGJfue+3ykVvoVtYPisMgAE5eSrGmDhyB3b2Zk8dbKeAzzA9QEZGNkpcLNBgH8e6B+Wy13LoaQzzQnaeyGylBuVz325jY2qziI1YcuoHPz5UIFfHEZV8JaRA+CGNj6LksuzEpu+grvZ8ubnN9a89L8wM1XgL/S1g=,iv:lJRsCB3vUzmg5aY4K+I6adijq0iMIjJ0RtlIOJW3yb4=,tag:13uEx/L27M0KKsxAuM91xQ==,type:str]
        unencrypted_suffix: _unencrypted
        version: 3.13.1
