database_name: Driftloop
sqlalchemy_uri: postgresql+psycopg2://reader:XXXXXXXXXX@postgres/driftloop
uuid: 67f7c5e6-8b3a-5a86-832a-600ad56ebd3e
version: 1.0.0
extra: {}
