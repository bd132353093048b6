command: show web
files:
  nodes/web.yml: |
    parameters:
        db_password: ENC[AES256_GCM,data:uJs1/0cd9g==,iv:/htEFzY1vYJnz0dz+grR7MmHiW1z7IM/1vwTH7QsmpM=,tag:DQBfDFuyIXbjymYeMPwH8w==,type:str]
